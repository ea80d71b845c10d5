"""Accuracy of AutoReduction: `python -m benchmarks.studies.accuracy PART [--repetitions N]`."""

import argparse
import warnings
from pathlib import Path

import numpy as np

import suffice
from benchmarks.studies.accuracy_cases import MODELS, SUITES, Case
from benchmarks.studies.accuracy_peer import r_mave
from benchmarks.studies.accuracy_real import DATA_SETS, real_scores


def mean_error(bases, samples):
    """Over the samples on which the method gave an answer."""
    errors = [
        suffice.subspace_distance(basis, truth)
        for basis, (_, _, truth) in zip(bases, samples, strict=True)
        if np.isfinite(basis).all()
    ]
    return np.mean(errors) if errors else np.nan


def errors(case, repetitions):
    """Errors with d given, and their ratios to R's."""
    samples = [case.draw(repetition) for repetition in range(repetitions)]

    def ours(estimator):
        return mean_error([estimator.fit(X, y).components_ for X, y, _ in samples], samples)

    forms = zip(*r_mave([(X, y, case.d) for X, y, _ in samples]), strict=True)
    mean, central = (mean_error(bases, samples) for bases in forms)
    auto = ours(suffice.AutoReduction(case.d))
    return {
        "Model": case.name,
        "n, p, d": f"{case.n}, {case.p}, {case.d}",
        "X": case.predictors,
        "Auto": auto,
        "R mean": mean,
        "R central": central,
        "Auto / better": auto / np.nanmin([mean, central]),
        "Our mean / R's": ours(suffice.MinimumAverageVariance(case.d, subspace="mean")) / mean,
        "Our central / R's": ours(suffice.MinimumAverageVariance(case.d)) / central,
    }


def suite(cases, repetitions):
    rows = []
    for case in cases:
        rows.append(errors(case, repetitions))
        yield rows[-1]
    ratios = [name for name in rows[0] if "/" in name]
    means = {name: np.exp(np.nanmean(np.log([row[name] for row in rows]))) for name in ratios}
    yield dict.fromkeys(rows[0], "") | {"Model": "Geometric mean"} | means


def dimensions(repetitions):
    """How often the chosen dimension is right, at n = 200 and p = 10."""
    for name, link in {**MODELS, "noise": lambda e, a: e()}.items():
        case = Case(name, link)
        truth = 0 if name == "noise" else case.d
        samples = (case.draw(repetition)[:2] for repetition in range(repetitions))
        chosen = np.array([suffice.AutoReduction().fit(X, y).dimension_ for X, y in samples])
        yield {"Model": name, "d": truth, "Right": np.mean(chosen == truth)}


def show(rows):
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        cells = (f"{x:.3f}" if isinstance(x, float) else str(x) for x in row.values())
        print(f"| {' | '.join('' if cell == 'nan' else cell for cell in cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*SUITES, "dimension", "real"])
    parser.add_argument("--repetitions", type=int, default=20)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("-k", default="", help="only the cases whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "dimension":
        show(dimensions(options.repetitions))
    elif options.part == "real":
        show(real_scores(data, options.data) for data in DATA_SETS if options.k in data.name)
    else:
        cases = [case for case in SUITES[options.part] if options.k in case.name]
        show(suite(cases, options.repetitions))


if __name__ == "__main__":
    main()
