"""Whether intervals cover and tests hold their level: `python -m benchmarks.studies.calibration`.

It prints the tables of docs/figures/calibration.md. A figure outside its target is starred.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

import suffice
from benchmarks.studies import calibration_cases as cases
from suffice.app.findings import significant
from suffice.core.resampling import Resampling
from suffice.fitting.estimation import Estimation
from suffice.inference.overview import assess
from suffice.registry import find

SHARED = Path(__file__).parents[3] / "shared"
P = 10
LAWS = ("normal", "t5", "skewed")
# Each link of the first two predictors, with its dimension.
MODELS = {
    "noise": (lambda a, b: 0, 0),
    "I": (lambda a, b: a + b, 1),
    "II": (lambda a, b: a / (0.5 + (b + 1) ** 2), 2),
    "III": (lambda a, b: a * (a + b + 1), 2),
    "square": (lambda a, b: a**2, 1),
}


def simulate(law, model, n, seed, p=P):
    """Predictors of variance 1: normal, multivariate t5, or independent exponentials."""
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(n, p)) - 1 if law == "skewed" else rng.standard_normal((n, p))
    if law == "t5":
        X *= np.sqrt(3 / rng.chisquare(5, (n, 1)))
    return X, MODELS[model][0](X[:, 0], X[:, 1]) + 0.2 * rng.standard_normal(n)


def population(estimator, law, model, n=1_000_000):
    """The method's own population directions. By symmetry they lie in the first two predictors."""
    components = clone(estimator).fit(*simulate(law, model, n, 2**31, p=2)).components_
    return np.pad(components, [(0, 0), (0, P - 2)])


def covers(estimator, truth, law, model, n, seed):
    """Coverage of active and inactive weights and of the subspace."""
    X, y = simulate(law, model, n, seed)
    table = suffice.confidence_intervals(estimator, X, y, random_state=seed + 1)
    inside, near = _inside(table, truth)
    return _share(inside[:, :2]), _share(inside[:, 2:]), near


def _inside(table, truth):
    """Whether each interval covers, NaN if it is withheld; and whether the subspace bound holds."""
    estimate, _, lower, upper = table.to_numpy().T.reshape(4, -1, truth.shape[1])
    truth = truth * np.where(np.vecdot(truth, estimate) < 0, -1, 1)[:, None]
    near = suffice.subspace_distance(estimate, truth) <= table.attrs["subspace_distance"]
    return np.where(np.isnan(lower), np.nan, (lower <= truth) & (truth <= upper)), near


def _share(flags):
    flags = np.asarray(flags, dtype=float)
    return np.nan if np.isnan(flags).all() else np.nanmean(flags)


def trial(estimator, draw, seed):
    """What ``summary(X, y)`` gets right on one study. Real weights are those of component 1."""
    case = draw(np.random.default_rng(seed))
    start, estimation = time.process_time(), Estimation.of(estimator, case.X, case.y, **case.design)
    dimension, fitted = estimation.fit.dimension, time.process_time()
    found = assess(estimation, Resampling(200, random_state=seed + 1))
    result = dict.fromkeys(("real", "zero", "subspace", "withheld"), np.nan)
    result |= {"fit": fitted - start, "inference": time.process_time() - fitted}
    if found.intervals is not None:
        table, null = found.intervals, list(case.null)
        lower, upper = table[["lower", "upper"]].to_numpy().T.reshape(2, dimension, -1)[:, :, null]
        result["zero"] = _share(np.where(np.isnan(lower), np.nan, (lower <= 0) & (upper >= 0)))
        result["withheld"] = np.isnan(lower).any()
        if case.truth is not None:
            inside, near = _inside(table.loc[[1]], case.truth[None])
            result["real"] = _share(inside[0, case.truth != 0])
            result["subspace"] = near if dimension == 1 else np.nan
    return result | {"right": dimension == case.dimension} | _verdicts(case, found.tests)


def tested(estimator, draw, seed):
    """How often the default test rejects null and weak variables on one study."""
    case = draw(np.random.default_rng(seed))
    return _verdicts(case, suffice.variable_tests(estimator, case.X, case.y, **case.design))


def _verdicts(case, tests):
    rejected, null = tests["p_value"].to_numpy() <= 0.05, list(case.null)
    holm = significant(tests).to_numpy()[null].any()
    return {"size": rejected[null].mean(), "holm": holm, "power": _share(rejected[list(case.weak)])}


def peers(draw, seed):
    """The power of statsmodels' true model, and of its sandwich for least squares."""
    import statsmodels.api as sm

    case = draw(np.random.default_rng(seed))
    X, groups = sm.add_constant(case.X), case.design.get("clusters")
    squares = sm.OLS(case.y, X)
    if groups is None:
        fits = squares.fit(), squares.fit(cov_type="HC2", use_t=True)
    else:
        robust = squares.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
        with warnings.catch_warnings(action="ignore"):
            fits = sm.MixedLM(case.y, X, groups).fit(), robust
    return [np.mean(fit.pvalues[1:][list(case.weak)] <= 0.05) for fit in fits]


def has_dimension(estimator, draw, seed):
    case = draw(np.random.default_rng(seed))
    return clone(estimator).fit(case.X, case.y, **case.design).dimension_ == case.dimension


def rejects(estimator, law, model, n, seed):
    """Whether the default test rejects the true dimension at 5%.

    It goes below `dimension_tests` to skip the smaller dimensions, and shuffles at most 39 times,
    which lowers the power but leaves the level.
    """
    problem = Estimation.of(estimator, *simulate(law, model, n, seed)).problem
    spectral = estimator.as_method().spectral
    candidate, rng = spectral.candidate(problem), np.random.default_rng([seed, 1])
    test = spectral.preferred_test(problem, candidate)
    test = test or spectral.permutation_test(problem, candidate, rng, 0.05, 39)
    return test(MODELS[model][1])[1] <= 0.05


def finds(estimator, law, model, seed):
    fitted = clone(estimator).set_params(random_state=seed + 1)
    return fitted.fit(*simulate(law, model, 400, seed)).dimension_ == MODELS[model][1]


def rejects_in_groups(law, seed):
    X, y = simulate(law, "noise", 300, seed, p=4)
    estimator, groups = suffice.SlicedInverseRegression(n_slices=5), np.arange(300) % 2
    tables = (
        suffice.dimension_tests(estimator, X, y, test, groups=groups, max_dimension=0)
        for test in ("auto", "chi-square", "general")
    )
    return [table["p_value"].iloc[0] <= 0.05 for table in tables]


def notices(estimator, law, model, seed):
    notes = " ".join(clone(estimator).fit(*simulate(law, model, 400, seed)).summary().notes)
    return "linearity" in notes, "constant variance" in notes


def method(key, **parameters):
    return find(key).load()(**parameters)


def percent(value, low=0, high=100):
    if np.isnan(value):
        return ""
    return f"{100 * value:.1f}" + "\\*" * (not low <= round(100 * value, 1) <= high)


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def show(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def name_of(draw):
    return (draw.func if isinstance(draw, partial) else draw).__name__


def _whole_job(mean, estimator, draws):
    heading(
        *("Study", "Right d", "Real weights", "Zero weights", "Subspace", "Withheld"),
        *("Null rejected", "Cost in fits"),
    )
    for draw in draws:
        own = mean(trial, estimator, draw)
        show(
            *(name_of(draw), percent(own["right"]), percent(own["real"], 92, 98)),
            *(percent(own["zero"], 92, 98), percent(own["subspace"], 92), percent(own["withheld"])),
            *(percent(own["size"], 3, 8), f"{own['inference'] / own['fit']:.1f}"),
        )


DESIGNS = cases.independent, cases.clustered, cases.serial, cases.survey
REAL = [partial(draw, SHARED) for draw in (cases.ames, cases.pbcseq, cases.nhis)]


def borderline(mean):
    _whole_job(mean, method("auto"), [cases.borderline])


def default(mean):
    _whole_job(mean, method("auto"), [*DESIGNS, *REAL])


def designs(mean):
    _whole_job(mean, method("sir"), DESIGNS)


def noise(mean):
    keys = "auto", "sir", "dr", "save"
    heading("Study", "Clusters", *keys)
    for draw in (cases.clustered_noise, cases.serial_noise, cases.dozen_subjects_noise):
        for declared, least in ((True, 90), (False, 85)):
            own = partial(draw, declared=declared)
            shares = (percent(mean(has_dimension, method(k), own), least) for k in keys)
            show(name_of(draw), "declared" if declared else "not declared", *shares)


def variables(mean):
    heading("Study", "Method", "Null rejected", "Any null after Holm")
    for draw, key, dimension in [
        (cases.curved_relatives, "sir", 1),
        (cases.heavy_tails, "dr", 4),
        (cases.rare_events, "sir", 1),
        (cases.separated, "sir", 1),
        (cases.many_categories, "sir", 1),
        (cases.censored, "sir", 2),
        (cases.uneven_clusters, "sir", 1),
        (partial(cases.boosted_ames, SHARED), "sir", 1),
        (partial(cases.boosted_other_houses, SHARED), "sir", 1),
    ]:
        own = mean(tested, method(key, n_components=dimension), draw)
        shares = percent(own["size"], 3, 8), percent(own["holm"], 0, 15)
        show(name_of(draw), f"{key}, d = {dimension}", *shares)


def slow_variables(mean):
    heading("Study", "Method", "Null rejected", "Any null after Holm")
    boosted = partial(cases.boosted_ames, SHARED)
    for draw, key in [(cases.wide, "sparse-sir"), (cases.adjusted, "auto"), (boosted, "auto")]:
        own = mean(tested, method(key), draw)
        show(name_of(draw), key, percent(own["size"], 3, 8), percent(own["holm"], 0, 15))


def power(mean):
    heading("Study", "Null rejected", "Power", "True model", "Robust least squares")
    for draw in (cases.linear, cases.mixed_within, cases.mixed_between):
        own, (model, robust) = mean(tested, method("sir", n_components=1), draw), mean(peers, draw)
        shares = percent(own["size"], 3, 8), percent(own["power"], 100 * model - 10)
        show(name_of(draw), *shares, percent(model), percent(robust))


def tables(mean):
    """The default on real tables and small files, once each."""
    auto, read = method("auto"), pd.read_csv
    heading("Table", "Result")
    visits = read(SHARED / "data/studies/pbcseq.csv")
    X, y = visits[["trt", "age", "sex", "day"]], np.log(visits["bili"])
    for label, design in (("declared", {"clusters": visits["id"]}), ("not declared", {})):
        p_value = suffice.variable_tests(auto, X, y, **design).loc["trt", "p_value"]
        show(f"pbcseq, patients {label}", f"the randomised drug has p = {p_value:.2f}")
    people = read(SHARED / "data/studies/nhis.csv")
    people[["u", "v", "w"]] = np.random.default_rng(0).normal(size=(len(people), 3))
    y, weights = people.pop("hlth"), people.pop("perweight")
    p_values = suffice.variable_tests(auto, people, y, sample_weight=weights)["p_value"]
    show("nhis, weighted", f"three noise columns have p = {p_values[-3:].round(2).tolist()}")
    marked = read(SHARED / "files/perfect_marker.csv")
    y = marked.pop("y")
    tests = suffice.variable_tests(auto, marked, y)
    show("perfect_marker", f"significant: {', '.join(tests.index[tests['p_value'] <= 0.05])}")
    scans = read(SHARED / "files/replicate_scans.csv").drop(columns="specimen")
    y = scans.pop("y")
    count = significant(suffice.variable_tests(auto, scans, y)).sum()
    show("replicate_scans", f"d = {auto.fit(scans, y).dimension_}; {count} significant")


def coverage(mean, studies):
    heading("Method", "Model", *LAWS)
    for key, model in studies:
        estimator, cells = method(key, n_components=MODELS[model][1]), []
        for law in LAWS:
            truth = population(estimator, law, model)
            active, inactive, near = mean(covers, estimator, truth, law, model, 500)
            shares = percent(active, 92, 98), percent(inactive, 92, 98), percent(near, 92)
            cells.append(", ".join(shares))
        show(key, model, *cells)


def asymptotic(mean):
    studies = [(key, model) for key in ("sir", "psvm") for model in ("I", "II", "III")]
    coverage(mean, [*studies, ("dr", "II"), ("save", "square")])


def bootstrap(mean):
    coverage(mean, [("pir", "I"), ("cume", "II")])


def levels(mean):
    heading("Method", "Model", "n", *LAWS)
    for key in ("sir", "psvm"):
        for model in ("noise", "I", "II"):
            for n in (400, 2000):
                sizes = (mean(rejects, method(key), law, model, n) for law in LAWS)
                show(key, model, n, *(percent(size, 3, 7) for size in sizes))


def other_levels(mean):
    heading("Method", "Model", "n", *LAWS)
    studies = [(key, "square") for key in ("save", "dr", "phd", "contour")]
    for key, model in [("dr", "noise"), *studies, ("pir", "I"), ("cume", "I")]:
        sizes = (mean(rejects, method(key), law, model, 400) for law in LAWS)
        show(key, model, 400, *(percent(size, 3, 7) for size in sizes))


def rule(mean):
    heading("Method", *(f"noise, {law}" for law in LAWS), "I", "II", "III")
    for key in ("sir", "psvm"):
        noise = (percent(mean(finds, method(key), law, "noise"), 95) for law in LAWS)
        found = (percent(mean(finds, method(key), "normal", m), 90) for m in ("I", "II", "III"))
        show(key, *noise, *found)


def groups(mean):
    heading("X", "Default", "Chi-square", "General")
    for law in LAWS:
        show(law, *(percent(size, 3, 7) for size in mean(rejects_in_groups, law)))


def conditions(mean):
    heading("Model", "X", "Linearity", "Constant variance")
    for model in ("I", "II"):
        estimator = method("dr", n_components=MODELS[model][1])
        for law in LAWS:
            show(model, law, *map(percent, mean(notices, estimator, law, model)))


def quietly(function, seed):
    with warnings.catch_warnings(action="ignore", category=suffice.SufficeWarning):
        return function(seed)


def average(repetitions, jobs, function, *arguments):
    """The mean of a function of the seed, without the runs in which an entry does not apply."""
    task = delayed(partial(quietly, partial(function, *arguments)))
    means = pd.DataFrame(Parallel(jobs)(map(task, range(repetitions)))).astype(float).mean()
    return means.squeeze()


PARTS = (
    *(borderline, default, noise, tables, variables, slow_variables, power, designs),
    *(asymptotic, bootstrap, levels, other_levels, rule, groups, conditions),
)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--repetitions", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    mean = partial(average, options.repetitions, options.jobs)
    for name in options.parts or parts:
        print(f"\n## {name}, {options.repetitions:,} repetitions")
        quietly(parts[name], mean)


if __name__ == "__main__":
    main()
