"""The belief agent beside its controls on test digits, as a Markdown table.

python benchmarks/controls.py [TRIALS_PER_ECCENTRICITY]
"""

import sys

import fovea_jax as fj
from fovea_jax.config import CONTROLS

CONTRASTS = (0.7, 0.5, 0.3, 0.2, 0.1)


def main() -> None:
    """Print accuracy in %, after one and three saccades, over the nine eccentricities."""
    trials = int(sys.argv[1]) if sys.argv[1:] else 128
    belief, digits = fj.load_model("belief"), fj.load_dataset("mnist", "test")
    models = {"belief": belief} | {name: fj.with_control(belief, name) for name in CONTROLS}
    print("| |", " | ".join(map(str, CONTRASTS)), "|")
    for name, model in models.items():
        rows = fj.evaluate(
            model, digits, trials=trials, contrasts=CONTRASTS, stopping=False
        ).summary
        percent = {(row["contrast"], row["saccades"]): 100 * row["accuracy"] for row in rows}
        cells = (f"{percent[c, 1]:.1f} / {percent[c, 3]:.1f}" for c in CONTRASTS)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
