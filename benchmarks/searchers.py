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
    print("| searcher | medians | mean fixations | errors (%) |\n|---|---|---|---|")
    for name, model in models.items():
        cells = fj.run_task(model, "gabor", trials=TRIALS).cells
        column = {key: np.array([cell[key] for cell in cells]) for key in cells[0]}
        means, errors = column["mean_fixations"], 100 * column["error_rate"]
        half = np.linalg.norm(column["mean_fixations_high"] - means) / len(cells)
        medians, rates = (
            " ".join(f"{x:.3g}" for x in c) for c in (column["median_fixations"], errors)
        )
        print(f"| {name} | {medians} | {means.mean():.2f} ± {half:.2f} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
