"""Tables 1-4 and Figure 1 of Artemiou and Dong (2016), beside the published figures."""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from suffice import PrincipalSVM, select_dimension, subspace_distance
from suffice.datasets import make_model

BENCHMARKS = Path(__file__).parents[1]
PUBLISHED_REPETITIONS = 200

# Percentages of correct dimensions: Model I, then Model III, at n = 200, 300, 400.
# Keys are (cost, slices, p, q). Cost 1 is Table 2, and the rest is Table 3.
DIMENSIONS = {
    (1, 10, 10, 1): (89, 94, 92, 56, 56, 46),
    (1, 10, 10, 2): (100, 100, 100, 78, 85, 93),
    (1, 10, 20, 1): (95, 93, 91, 47, 62, 68),
    (1, 10, 20, 2): (100, 100, 100, 53, 74, 85),
    (1, 10, 30, 1): (100, 97, 98, 25, 52, 68),
    (1, 10, 30, 2): (100, 100, 100, 50, 73, 87),
    (1, 20, 10, 1): (97, 99, 100, 61, 70, 64),
    (1, 20, 10, 2): (97, 100, 100, 85, 92, 100),
    (1, 20, 20, 1): (98, 99, 98, 61, 67, 64),
    (1, 20, 20, 2): (100, 100, 100, 77, 94, 98),
    (1, 20, 30, 1): (98, 100, 99, 29, 61, 74),
    (1, 20, 30, 2): (100, 100, 100, 74, 91, 97),
    (10, 10, 10, 1): (79, 85, 80, 32, 35, 42),
    (10, 10, 10, 2): (100, 100, 100, 51, 56, 47),
    (100, 10, 10, 1): (62, 69, 72, 2, 13, 10),
    (100, 10, 10, 2): (100, 100, 100, 10, 12, 13),
    (10, 20, 10, 1): (95, 93, 99, 20, 20, 31),
    (10, 20, 10, 2): (100, 100, 100, 44, 41, 53),
    (100, 20, 10, 1): (89, 92, 99, 10, 11, 17),
    (100, 20, 10, 2): (100, 100, 100, 30, 31, 33),  # the first is printed as ".1"
}
# Table 4, keyed by (cost, q).
SLUMP_DIRECTIONS = {
    (1, 1): (0.157, 0.215, 0.170, 0.464, 0.794, 0.164, 0.164),
    (1, 2): (0.136, 0.174, 0.156, 0.634, 0.697, 0.133, 0.144),
    (10, 1): (0.143, 0.194, 0.159, 0.512, 0.779, 0.152, 0.160),
    (10, 2): (0.127, 0.148, 0.146, 0.710, 0.629, 0.135, 0.149),
    (1000, 1): (0.113, 0.122, 0.132, 0.610, 0.727, 0.162, 0.165),
    (1000, 2): (0.114, 0.121, 0.131, 0.619, 0.722, 0.160, 0.161),
}


def samples(model, n, p, repetitions):
    rng = np.random.default_rng([len(model), n, p])
    return (make_model(model, n, p, random_state=rng) for _ in range(repetitions))


def accuracy_table(repetitions):
    """Table 1. `z` is the gap in standard errors, after allowing for rounding to two places."""
    table = pd.read_csv(BENCHMARKS / "published/table1.csv")
    for cell in table.itertuples():
        errors = []
        for sample in samples(cell.model, 100, cell.p, repetitions):
            svm = PrincipalSVM(
                sample.dimension, q=cell.q, cost=cell.cost, n_slices=cell.n_slices, scale="raw"
            )
            errors.append(subspace_distance(svm.fit(*sample).components_, sample.components))
        table.loc[cell.Index, ["ours", "our_sd"]] = np.mean(errors), np.std(errors, ddof=1)
    gap = table.ours - table.published
    error = np.sqrt(table.our_sd**2 / repetitions + table.published_sd**2 / PUBLISHED_REPETITIONS)
    return table.assign(z=np.sign(gap) * np.maximum(gap.abs() - 0.005, 0) / error)


def dimension_table(repetitions):
    """Tables 2 and 3: how often the paper's BIC finds the true dimension."""
    rows = []
    for (cost, n_slices, p, q), published in DIMENSIONS.items():
        svm = PrincipalSVM(q=q, cost=cost, n_slices=n_slices, scale="raw")
        row = {"cost": cost, "slices": n_slices, "p": p, "q": q}
        cells = itertools.product(("I", "III"), (200, 300, 400))
        for (model, n), theirs in zip(cells, published, strict=True):
            right = [
                select_dimension(svm, *sample, method="bic").dimension == sample.dimension
                for sample in samples(model, n, p, repetitions)
            ]
            row[f"{model}, {n}"] = f"{100 * np.mean(right):.0f} / {theirs}"
        rows.append(row)
    return pd.DataFrame(rows)


def slump_table(path, picture=None):
    """Table 4, and Figure 1 if a file is named for it."""
    data = pd.read_csv(path)
    X, y = data.iloc[:, :7], data["flow"]
    figure = Figure(figsize=(10, 6), layout="constrained")
    axes = figure.subplots(2, 3, sharey=True).T.ravel()
    rows = []
    for ax, ((cost, q), published) in zip(axes, SLUMP_DIRECTIONS.items(), strict=True):
        ours = PrincipalSVM(1, q=q, cost=cost, scale="raw").fit(X, y).components_[0]
        ours = ours / np.linalg.norm(ours)
        rows.append(
            {"cost": cost, "q": q}
            | {name: f"{a:.3f} / {b:.3f}" for name, a, b in zip(X, ours, published, strict=True)}
            | {
                "largest gap": np.abs(ours - published).max(),
                "correlation": np.corrcoef(X @ ours, X @ np.array(published))[0, 1],
            }
        )
        for direction, label, marker in ((ours, "suffice", "o"), (published, "published", "+")):
            ax.scatter((X - X.mean()) @ np.array(direction), y, s=14, marker=marker, label=label)
        ax.set(title=f"q = {q}, cost = {cost}", xlabel="score", ylabel="flow")
    axes[0].legend()
    if picture:
        figure.savefig(picture, dpi=110)
    return pd.DataFrame(rows)


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string(index=False)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=PUBLISHED_REPETITIONS)
    parser.add_argument("--data", type=Path, default=BENCHMARKS.parents[1] / "shared/data")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    table = accuracy_table(options.repetitions)
    show("Table 1: distance from the true subspace", table)
    show("Cells more than 3 standard errors away, or not legible", table[~(table.z.abs() <= 3)])
    show("Tables 2 and 3: % correct, ours / published", dimension_table(options.repetitions))
    if not (options.data / "slump.csv").exists():
        print(f"\nTable 4 and Figure 1 are skipped: {options.data} has no slump.csv.")
        return
    picture = BENCHMARKS / "output/figure1.png"
    picture.parent.mkdir(exist_ok=True)
    show("Table 4: ours / published", slump_table(options.data / "slump.csv", picture))
    print(f"\nFigure 1 is in {picture}")


if __name__ == "__main__":
    main()
