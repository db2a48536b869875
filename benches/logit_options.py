"""`logit`'s options beside statsmodels: python -m benches.logit_options [WORD...] [--small]

Each side runs with its defaults, from the arguments to estimates and standard errors, and the two
must agree. Firth's method has no peer there, so it is timed beside the plain fit.
"""

import argparse
import timeit
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

from fastlogreg import logit

from . import synthetic
from .method import REPEATS

SIZES = [(400, 5), (10_000, 10), (200_000, 20)]
BATCH_SECONDS = 0.05  # quicker fits are repeated to fill this time


def cases(rows, columns):
    """For each name, our fit and the peer's. Each returns estimates and standard errors."""
    X, y = synthetic.gaussian(rows, columns, correlation=0.7, seed=1)
    rng = np.random.default_rng(1)
    kinds = (X[:, :4] / 2 + rng.gumbel(size=(rows, 4))).argmax(axis=1)
    groups, weights = rng.integers(0, rows // 20, rows), rng.integers(1, 5, rows)
    data = pd.DataFrame(X).add_prefix("x")
    numbers = "y ~ " + " + ".join(data)
    mixed = numbers + " + x0:x1 + I(x2**2) + region"
    data = data.assign(y=y, region=rng.choice(list("abcdef"), rows))

    def ours(*arguments, **options):
        fit = logit(*arguments, **options)
        return fit.coef, fit.se

    def theirs(model, **options):
        fit = model.fit(disp=False, **options)
        return fit.params, fit.bse

    def plain():
        return sm.Logit(y, sm.add_constant(X))

    def their_margins():
        effects = plain().fit(disp=False).get_margeff()
        return effects.margeff, effects.margeff_se

    def their_weighted():
        return theirs(sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), freq_weights=weights))

    return {
        "arrays": (partial(ours, X, y), lambda: theirs(plain())),
        "formula": (partial(ours, numbers, data), lambda: theirs(smf.logit(numbers, data))),
        "formula with a category": (
            partial(ours, mixed, data),
            lambda: theirs(smf.logit(mixed, data)),
        ),
        "weights": (partial(ours, X, y, weights=weights), their_weighted),
        "robust": (partial(ours, X, y, cov="HC0"), lambda: theirs(plain(), cov_type="HC0")),
        "clustered": (
            partial(ours, X, y, cov="HC1", cluster=groups),
            lambda: theirs(plain(), cov_type="cluster", cov_kwds={"groups": groups}),
        ),
        "4 classes": (
            partial(ours, X, kinds),
            lambda: theirs(sm.MNLogit(kinds, sm.add_constant(X))),
        ),
        "margins": (lambda: logit(X, y).margins().to_numpy().T[:2], their_margins),
        "Firth": (partial(ours, X, y, firth=True), lambda: theirs(plain())),
    }


def best_time(fit, repeats):
    number = int(BATCH_SECONDS / timeit.timeit(fit, number=1)) + 1
    return min(timeit.repeat(fit, number=number, repeat=repeats)) / number


def agree(ours, theirs):
    """The two libraries order terms differently."""
    return np.allclose(*(np.sort(np.reshape(each, (2, -1))) for each in (ours, theirs)), 1e-5, 1e-8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose names hold one of these")
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    print("| case | ours, ms | statsmodels, ms | ratio |\n| --- | --- | --- | --- |")
    for rows, columns in SIZES[:1] if options.small else SIZES:
        for name, fits in cases(rows, columns).items():
            title = f"{rows:,} x {columns}, {name}"
            if options.words and not any(word in title for word in options.words):
                continue
            if not agree(*(fit() for fit in fits)) and name != "Firth":
                raise SystemExit(f"{title}: the results differ.")
            ours, theirs = (best_time(fit, 1 if options.small else REPEATS) for fit in fits)
            print(f"| {title} | {1e3 * ours:.2f} | {1e3 * theirs:.2f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main()
