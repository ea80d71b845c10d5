"""What each part of the default's search is worth: `python -m benchmarks.studies.ablation`."""

import argparse
import re
import warnings
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from benchmarks.studies.accuracy import show
from benchmarks.studies.accuracy_cases import FRESH, PUBLISHED
from benchmarks.studies.forward import timed
from suffice import AutoReduction, subspace_distance
from suffice.methods.forward.model.likelihoods.choice import plausible_likelihoods

MODEL = "suffice.methods.forward.model"
NOISE_SHAPES = ((40, 35), (200, 10), (60, 300), (120, 60))


def setting(name, value):
    return patch(f"{MODEL}.{name}", value)


def without_likelihood(key):
    def others(*args, **options):
        return [each for each in plausible_likelihoods(*args, **options) if each.key != key]

    return setting("outcome.plausible_likelihoods", others)


CHANGES = {
    "Nothing": nullcontext(),
    "No further starts where growth stalls": setting("search.Search._explore", lambda *_: None),
    "No starts from SIR, DR, pHd and MAVE": setting("starts.fresh_bases", lambda *_: {}),
    "No periodogram": setting("starts.strongest_wave", lambda *_: None),
    "No pruning of a larger model": setting("search.Search._prune", lambda *_: None),
    "No harder search for a faint direction": setting("search.Search._is_uncertain", lambda *_: 0),
    "One likelihood until the end": setting("search._FRESH_LIKELIHOODS", 1),
    "Starts dropped later": patch.multiple(f"{MODEL}.race", _FIRST_ROUNDS=4, _PATIENCE=6),
    "No averaging of rivals": setting("search._TEMPERATURE", 1e-9),
    "No two branches": without_likelihood("two branches of y"),
    "No softmax of slices": without_likelihood("logit of the slices"),
    "No step for normal classes": setting("solution.discriminant_basis", lambda *_: None),
    "No charge for a varying scale": setting("step._VARYING_SCALE_COST", 0.0),
    "No charge for a direction": setting("search.LOG_ODDS_PER_DIRECTION", 0.0),
    "No bound on loose directions": setting("laplace._LOOSE", np.inf),
}


def errors(cases, seeds, given):
    """Each model's mean error."""
    return np.array([
        np.mean([
            subspace_distance(AutoReduction(case.d if given else "auto").fit(X, y).components_, B)
            for X, y, B in map(case.draw, seeds)
        ])
        for case in cases
    ])  # fmt: skip


def false_findings(repetitions):
    rng = np.random.default_rng(0)
    found = [
        AutoReduction().fit(rng.normal(size=(n, p)), of(rng.normal(size=n))).dimension_ > 0
        for n, p in NOISE_SHAPES * repetitions
        for of in (np.exp, np.signbit)
    ]
    return f"{sum(found)} of {len(found)}"


def rows(options):
    cases, first = ([c for c in PUBLISHED if c.d > 1], 300) if options.given else (FRESH, 0)
    whole = None
    for name, change in CHANGES.items():
        if whole is None or re.search(options.k, name):
            with change:
                seeds = range(first, first + options.repetitions)
                found, seconds = timed(errors, cases, seeds, options.given)
                false = "" if options.given else false_findings(options.repetitions)
            whole = whole or (found, seconds)
            ratios = found / whole[0]
            worst = f" ({cases[ratios.argmax()].name})" if ratios.max() > 1.1 else ""
            yield {
                "Change": name,
                "Error": float(np.exp(np.log(ratios).mean())),
                "Worst": f"{ratios.max():.2f}{worst}",
                "Noise given a direction": false,
                "Time": f"{seconds / whole[1]:.2f}",
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--given", action="store_true", help="give d, on models of 100 rows")
    parser.add_argument("-k", default="", help="only the changes whose name matches this")
    warnings.simplefilter("ignore")
    show(rows(parser.parse_args()))


if __name__ == "__main__":
    main()
