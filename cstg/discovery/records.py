"""What matters given the other columns, where, and by how much. All values are in the file's own units."""

from typing import Literal

from cstg.messages.findings import Finding
from cstg.outcomes.base import Measure
from cstg.record import Record, optional

OVERALL = "overall"
DOUBLING, QUARTILES = "doubling", "interquartile range"

Shape = Literal["line", "curve", "categories", "interaction", "missing"]


class Factor(Record):
    """A function of one feature or context column: straight lines through (`knots`, `values`).

    It is flat beyond the outer knots. With `levels`, its input is 1 for a row at one of them and else 0.
    A row that lacks the column gets the value `missing`.
    """

    name: str
    levels: tuple[str, ...] = ()
    knots: tuple[float, ...]
    values: tuple[float, ...]
    missing: float = 0.0


class Term(Record):
    """One column of a regression: the product of all its factors.

    `features` holds one factor, or two for an interaction. `context` is empty if all contexts share the term.
    """

    features: tuple[Factor, ...]
    context: tuple[Factor, ...] = ()


class Discovery(Record):
    """At least one of `features` matters, given all other columns, in each of `contexts`.

    The `representative` comes first among `features`, and `shape`, `partners` and `terms` describe it.
    Only runs of format 2 have the shape "missing", for a column whose being blank mattered.
    `q` is the lowest false discovery rate at which this would be listed, and is never under 0.001.
    `probability` is the posterior probability of the claim, on average over `contexts`.
    `differs_p` tests that the effect is the same in all contexts, adjusted for all features. It is None
    without a context. `z` is the size of the evidence given the other discoveries, as a normal deviate.
    """

    features: tuple[str, ...]
    representative: str | None = optional()
    contexts: tuple[str, ...]
    q: float
    differs: bool
    differs_p: float | None = None
    probability: float
    z: float
    shape: Shape
    partners: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()


class Effect(Record):
    """The effect of `feature`: `per` unit or doubling, of the value `at` against `reference_value`, or of its `level`
    against `reference_level`.

    A group has the effect of its representative, which is estimated in place of them all.
    `context` is a reference context's label, or "overall". `claimed` says whether a discovery names it there, and
    for one of several levels or classes, whether that one is shown to differ from the reference.
    `low` and `high` allow for the selection. `plain_low`, `plain_high` and `p` are an ordinary regression's, on the
    context's own rows. Unless the effect is shown to differ, a context's `estimate` is drawn towards the overall one.
    `standard_error` is of the logarithm for a ratio. `per_sd` is the estimate for one standard deviation of a slope.
    A feature that interacts has an effect at a low and at a high value of `partner`, named by `partner_at`.
    With several classes the odds are those of `target_class` against `reference_class`.
    """

    feature: str
    context: str
    measure: Measure
    estimate: float
    low: float
    high: float
    standard_error: float
    claimed: bool
    per_sd: float | None = None
    level: str | None = None
    reference_level: str | None = None
    partner: str | None = None
    partner_at: str | None = None
    target_class: str | None = None
    reference_class: str | None = None
    at: float | None = optional()
    reference_value: float | None = optional()
    per: str | None = optional()
    plain_low: float | None = optional()
    plain_high: float | None = optional()
    p: float | None = optional()


class Direction(Record):
    """The `step` of a panel's linear predictor for one comparison, which the other fields name as an Effect's do.

    If it goes `either_way`, by the context or another feature, `step` is its mean size.
    """

    step: float
    either_way: bool = False
    per: str | None = optional()
    at: float | None = optional()
    reference_value: float | None = optional()
    level: str | None = optional()
    reference_level: str | None = optional()
    target_class: str | None = optional()
    reference_class: str | None = optional()


class Curve(Record):
    """The effect of each value in `x` against the value `reference`, with a pointwise band."""

    feature: str
    context: str
    measure: Measure
    reference: float
    x: tuple[float, ...]
    estimate: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    target_class: str | None = None
    reference_class: str | None = None


class Detectable(Record):
    """The effect of one standard deviation of a feature that this table would show four times in five.

    `per_sd` holds for a feature unrelated to all others, and `per_sd_typical` for one that is as
    correlated with the others as this table's are, and is to be named on its own.
    Both are for a line that all contexts share.
    """

    measure: Measure
    per_sd: float
    per_sd_typical: float


class Inference(Record):
    """The effects of the discoveries at level 1 - `alpha`, and what else the table could have shown.

    `remainder_p` tests that the features which are not listed say nothing more about the target.
    `spread_thin` is true if they do: there is signal that no single feature accounts for.
    `detectable` is None if the rows are too few to show an effect of any size.
    `rows` is the number of rows that were used, which is less than all only in a very tall table.
    """

    fdr: float
    alpha: float
    rows: int
    effects: tuple[Effect, ...] = ()
    curves: tuple[Curve, ...] = ()
    detectable: Detectable | None = None
    remainder_p: float | None = None
    spread_thin: bool = False


class Discoveries(Inference):
    """The discoveries, strongest first, with their effects."""

    found: tuple[Discovery, ...] = ()
    findings: tuple[Finding, ...] = ()
