"""What a summary says of the treatment. All values are in the file's own units."""

from typing import Literal, NamedTuple

from cstg.messages.findings import Finding
from cstg.outcomes.base import Measure
from cstg.record import Record, optional
from cstg.selection.records import RiskGroups


class TreatmentContrast(Record):
    """An estimate, its interval, and the p-value of there being no effect."""

    estimate: float
    low: float
    high: float
    p: float


class Subgroup(Record):
    """The adjusted effect among some rows, of which `rows` are at the level or the reference."""

    label: str
    rows: int
    estimate: float
    low: float
    high: float


class Modifier(Record):
    """A feature or covariate with which the effect changes. `p` is adjusted for all that were tried."""

    feature: str
    p: float
    subgroups: tuple[Subgroup, ...]


class AbsoluteDifference(Record):
    """The level's share less the reference's: with the outcome `of`, or for a survival time at `time`.

    `observed` has the two shares as they are. There is no `adjusted` difference where rows enter late.
    """

    quantity: Literal["risk", "survival", "cumulative_incidence"]
    of: str | None = optional()
    time: float | None = optional()
    observed: tuple[float, float] | None = optional()
    plain: TreatmentContrast
    adjusted: TreatmentContrast | None = optional()


class TreatmentEffect(TreatmentContrast):
    """The adjusted effect of `level` against `reference`, or of `per` more units of a number.

    `plain` is adjusted for nothing. `heterogeneity_p` tests that the effect is the same in all contexts, and
    `differs` says that it is not, allowing for the number of effects. `contexts` leaves out those that have too few
    rows or events. With several classes, the odds are those of `target_class` against `reference_class`.
    """

    level: str | None
    reference: str | None
    per: float | None = optional()
    target_class: str | None = optional()
    reference_class: str | None = optional()
    measure: Measure
    plain: TreatmentContrast
    heterogeneity_p: float | None
    differs: bool
    contexts: tuple[Subgroup, ...]
    modifiers: tuple[Modifier, ...]
    absolute: AbsoluteDifference | None = optional()


class Arm(Record):
    """The rows at one level, with their `events` or the `mean` and `sd` of their target, or their `classes`' rows."""

    level: str
    rows: int
    events: int | None = optional()
    mean: float | None = optional()
    sd: float | None = optional()
    classes: tuple[int, ...] | None = optional()


class TreatmentDesign(Record):
    """How the treatment's effects came about. The reference is the first of `arms`, of which a number has none.

    Besides the contexts and covariates, the effects are adjusted for `features` and for some principal `components`
    of all features. Those features that are `imbalanced` clearly go with the treatment. The adjusted standard
    errors are `widening` times the regression's, for the doubt about which features to take.
    """

    arms: tuple[Arm, ...]
    features: tuple[str, ...]
    imbalanced: tuple[str, ...]
    components: int
    widening: float
    curves: RiskGroups | None = optional()


class Treatment(NamedTuple):
    effects: list[TreatmentEffect]
    design: TreatmentDesign
    findings: tuple[Finding, ...]
