"""The sentences of the methods paragraph on the discoveries."""

from collections.abc import Iterator

from cstg.messages.phrases import count, level
from cstg.results.summary import Summary


def discovery_sentences(summary: Summary) -> Iterator[str]:
    """Nothing for an audit from a release without discoveries."""
    inference, found, data = summary.inference, summary.discoveries, summary.data
    if inference is None or found is None:
        return
    rows = "all rows" if inference.rows == data.rows else f"a sample of {count(inference.rows, 'row')}"
    local = ", each shared by all contexts or varying with them" * bool(data.context)
    yield (
        f"Discoveries came from a Bayesian spike-and-slab regression on {rows} (George and McCulloch, 1997) "
        f"over lines, curves and pairwise products{local}, with a prior that corrects for multiplicity "
        "(Scott and Berger, 2010)."
    )
    if summary.has_finding("discovery_on_logarithm"):
        yield "This search and its tests used the target's logarithm; effects are on the target's own scale."
    if summary.has_finding("discovery_classes_pooled"):
        yield "It counted the rarest classes as one."
    if data.groups:
        yield "It allowed for the dependence among a group's rows."
    yield (
        "Features that the data could not tell apart were claimed as one group (Spector and Janson, 2024), "
        "and a second search weighed the means of correlated features. "
        "Claims were checked with sandwich variances and listed up to a posterior expected false discovery "
        f"rate of {100 * inference.fdr:g}%, which gave {len(found) or 'none'}."
    )
    if summary.has_finding("discovery_limit"):
        yield "The search reached its limit on the number of terms, so that rate is not assured."
    if not found:
        return
    if len(summary.contexts) > 1:
        yield (
            f"Differences between contexts were tested at level {inference.alpha:g} with sandwich variances and "
            "a weighted Bonferroni correction over all features."
        )
    yield (
        f"Effects came from a regression on {'the context and ' * bool(data.context)}the discoveries"
        + ", with restricted cubic splines for curves" * bool(inference.curves)
        + f". Their {level(inference.alpha)} intervals hold both the one conditional on selection (Weinstein et al., "
        "2013) and the one averaged over the sampled models"
        + ("; the bands of curves are pointwise and not so adjusted." if inference.curves else ".")
    )
    if len(summary.contexts) > 1:
        yield "An effect in a context came from its own rows, shrunk towards the pooled one unless shown to differ."
