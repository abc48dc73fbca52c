"""Tables whose truth is known, on real columns and on simulated ones, for `discoveries.py`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

ACTS = np.nan  # in place of a slope, for a feature that matters in some other way


@dataclass(frozen=True)
class Case:
    """`slopes` gives, for a reference context's values, the slope of each feature that matters there."""

    table: pd.DataFrame
    slopes: Callable[[dict], dict[str, float]]
    settings: dict = field(default_factory=dict)


@cache
def real_columns(path):
    """The numeric columns of a file, standardised and without copies."""
    table = pd.read_csv(path).select_dtypes("number")
    table = table.loc[:, ~table.T.duplicated()]
    return ((table - table.mean()) / table.std()).fillna(0).clip(-5, 5).copy()


def proteins(rng, folder, rows):
    """77 proteins in mouse cortex, many of them correlated above 0.8."""
    table = real_columns(folder / "tables" / "Data_Cortex_Nuclear.csv")
    return table.sample(rows, random_state=rng, ignore_index=True)


def plasma(folder):
    """1,317 plasma proteins in 150 samples."""
    return real_columns(folder / "omics" / "labour" / "Proteomics.csv")


def chain(rng, rows, width, correlation=0.6):
    """Normal columns, each correlated with the one before it."""
    values = rng.normal(size=(width, rows))
    for column in range(1, width):
        values[column] = correlation * values[column - 1] + np.sqrt(1 - correlation**2) * values[column]
    return pd.DataFrame(values.T).add_prefix("x")


def some_slopes(rng, x, count, least, most):
    names = rng.choice(x.columns, count, replace=False).tolist()
    return pd.Series(rng.uniform(least, most, count) * rng.choice([-1, 1], count), names)


def total(x, slopes):
    return (x[slopes.index] @ slopes).to_numpy()


def shared(table, slopes, **settings):
    return Case(table, lambda values: dict(slopes), settings)


def classes(rng, log_odds):
    return np.where(rng.random(len(log_odds)) < expit(log_odds), "yes", "no")


def noise(rng, folder):
    x = proteins(rng, folder, 400)
    return shared(x.assign(y=rng.exponential(size=len(x))), {})


def lines(rng, folder):
    x = proteins(rng, folder, 700)
    slopes = some_slopes(rng, x, 8, 0.2, 0.6)
    return shared(x.assign(y=total(x, slopes) + rng.normal(size=len(x))), slopes)


def two_classes(rng, folder):
    x = proteins(rng, folder, 1000)
    slopes = some_slopes(rng, x, 6, 0.5, 1.1)
    return shared(x.assign(y=classes(rng, total(x, slopes) - 1)), slopes)


def bends(rng, folder):
    """None of these shapes is in the search's dictionary."""
    x = proteins(rng, folder, 800)
    names = rng.choice(x.columns, 7, replace=False).tolist()
    a, b, c, d, e, f, g = x[names].to_numpy().T
    parts = [
        np.exp(-(a**2)),
        np.sqrt(np.abs(b + 0.5)),
        np.floor(c) % 2,
        np.maximum(d, e),
        np.tanh(f) * (g > 0),
    ]
    y = sum(0.45 * part / part.std() for part in parts) + rng.normal(size=len(x))
    return shared(x.assign(y=y), dict.fromkeys(names, ACTS))


def wide(rng, folder):
    x = plasma(folder)
    slopes = some_slopes(rng, x, 6, 0.5, 1.0)
    return shared(x.assign(y=total(x, slopes) + rng.normal(size=len(x))), slopes)


def dense(rng, folder):
    x = chain(rng, 1500, 150)
    slopes = some_slopes(rng, x, 50, 0.1, 0.3)
    return shared(x.assign(y=total(x, slopes) + rng.normal(size=len(x))), slopes)


def thin(rng, folder):
    """Forty effects, nearly all too small to be told from those of their correlated neighbours."""
    x = proteins(rng, folder, 500)
    slopes = some_slopes(rng, x, 40, 0.03, 0.12)
    return shared(x.assign(y=total(x, slopes) + rng.normal(size=len(x))), slopes)


def cohort(rng, folder):
    """A common study: few features, a rare event, modest odds ratios, and age and sex as the context."""
    x = chain(rng, 4000, 12, 0.3)
    age, sex = rng.uniform(30, 70, len(x)), rng.choice(["f", "m"], len(x))
    x += (age[:, None] - 50) / 30
    slopes = some_slopes(rng, x, 4, 0.13, 0.25)
    y = classes(rng, total(x, slopes) + (age - 50) / 15 + 0.5 * (sex == "m") - 2.2)
    return shared(x.assign(age=age, sex=sex, y=y), slopes, context=["age", "sex"])


def prices(rng, folder):
    """Effects that multiply, so that the target is skewed and not linear in anything."""
    x = proteins(rng, folder, 800)
    slopes = some_slopes(rng, x, 5, 0.2, 0.5)
    y = np.exp(total(x, slopes) + 0.7 * rng.normal(size=len(x)))
    return shared(x.assign(y=y), dict.fromkeys(slopes.index, ACTS))


def gaps(rng, folder):
    """A quarter of all values are missing."""
    x = proteins(rng, folder, 800)
    slopes = some_slopes(rng, x, 5, 0.3, 0.9)
    y = total(x, slopes) + rng.normal(size=len(x))
    return shared(x.mask(rng.random(x.shape) < 0.25).assign(y=y), slopes)


def categories(rng, folder):
    """Four classes, with ten of the features cut into five levels whose effects are in no order."""
    x = chain(rng, 1200, 30)
    scores = rng.gumbel(size=(len(x), 4))
    cut = x.columns[::3]
    codes = x[cut].apply(lambda column: pd.qcut(column, 5, labels=False))
    true = [*rng.choice(cut, 3, replace=False), *rng.choice(x.columns.difference(cut), 3, replace=False)]
    for name in true[:3]:
        scores += rng.normal(0, 0.5, (5, 4))[codes[name]]
    for name in true[3:]:
        scores += np.outer(x[name], rng.permutation([-0.3, 0, 0, 0.3]))
    x[cut] = np.array(list("abcde"))[codes]
    return shared(x.assign(y=np.array(list("pqrs"))[scores.argmax(1)]), dict.fromkeys(true, ACTS))


def visits(rng, folder):
    """Three visits for each of 50 subjects, in a wide table, with noise that differs between subjects."""
    x = plasma(folder)
    subject = np.arange(len(x)) // 3
    slopes = some_slopes(rng, x, 4, 0.6, 1.0)
    errors = rng.normal(size=50)[subject] + rng.lognormal(-0.4, 0.4, 50)[subject] * rng.normal(size=len(x))
    return shared(x.assign(subject=subject, y=total(x, slopes) + errors), slopes, group="subject")


def confounded(rng, folder):
    """Age bends the target and every feature, and makes the noise larger, but changes no effect."""
    x = proteins(rng, folder, 800)
    age = rng.uniform(20, 80, len(x))
    x += np.outer(np.sin(age / 12), rng.normal(0, 0.7, x.shape[1]))
    slopes = some_slopes(rng, x, 5, 0.3, 0.6)
    y = total(x, slopes) + 2 * np.sin(age / 12) + age / 50 * rng.standard_t(4, len(x))
    return shared(x.assign(age=age, y=y), slopes, context=["age"])


def sites(rng, folder):
    """Ten sites. Two features act in all, two in a random half, and one with either sign."""
    x = chain(rng, 1500, 40)
    site = rng.integers(10, size=len(x))
    names = rng.choice(x.columns, 5, replace=False).tolist()
    halves = rng.permuted(np.tile(np.arange(10) < 5, (3, 1)), axis=1)
    by_site = 0.35 * np.vstack([np.ones((2, 10)), halves[:2], 2 * halves[2] - 1]).T
    y = (x[names].to_numpy() * by_site[site]).sum(1) + rng.normal(size=len(x))

    def slopes(values):
        here = by_site[int(values["site"][1:])]
        return {name: slope for name, slope in zip(names, here, strict=True) if slope}

    return Case(x.assign(site=[f"s{number}" for number in site], y=y), slopes, {"context": ["site"]})


def arms(rng, folder):
    """Two classes in two arms. One effect reverses, one doubles, one is in one arm only, and two are shared."""
    x = proteins(rng, folder, 1000)
    treated = rng.random(len(x)) < 0.4
    control = some_slopes(rng, x, 5, 0.6, 0.9)
    drug = control * [-1, 2, 0, 1, 1]
    y = classes(rng, np.where(treated, total(x, drug), total(x, control)))
    by_arm = {"drug": dict(drug[drug != 0]), "control": dict(control)}
    table = x.assign(arm=np.where(treated, "drug", "control"), y=y)
    return Case(table, lambda values: by_arm[values["arm"]], {"context": ["arm"]})


SCENARIOS = [
    *(noise, lines, two_classes, bends, wide, dense, prices, thin),
    *(gaps, categories, visits, cohort, confounded, sites, arms),
]
