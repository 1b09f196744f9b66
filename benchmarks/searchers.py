"""The ideal searcher beside its rivals in the paper's twelve cells, each at the same error rate.

python benchmarks/searchers.py
"""

import numpy as np

import fovea_jax as fj

TRIALS = 500


def main() -> None:
    fj.keep_freed_memory()
    models = {name: fj.load_model(name) for name in ("ideal", "elm", "map")}
    models["random"] = fj.with_control(models["map"], "random")
    print(
        "| searcher | medians, cell by cell | mean fixations | mean errors (%) |\n|---|---|---|---|"
    )
    for name, model in models.items():
        cells = fj.run_task(model, "gabor", trials=TRIALS).cells
        medians, means, highs, errors = (
            np.array([cell[column] for cell in cells])
            for column in (
                "median_fixations",
                "mean_fixations",
                "mean_fixations_high",
                "error_rate",
            )
        )
        half = np.linalg.norm(highs - means) / len(cells)
        row = [
            name,
            medians.tolist(),
            f"{means.mean():.2f} ± {half:.2f}",
            f"{100 * errors.mean():.1f}",
        ]
        print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
