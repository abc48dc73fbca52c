"""What entered and left the signature. A swap for a near copy is no change."""

from cstg.drift.pair import Pair
from cstg.results.comparison import SignatureChange


def signature_change(pair: Pair) -> SignatureChange | None:
    """None unless both audits have a signature."""
    first, second = pair.a.summary.signature, pair.b.summary.signature
    if first is None or second is None:
        return None
    later_name = pair.names.later_name
    before = {later_name(one.name): set(map(later_name, one.stands_for)) for one in first.features}
    after = {one.name: set(one.stands_for) for one in second.features}
    copies = [(old, new) for old in before for new in after if new in before[old] or old in after[new]]
    swapped = [(old, new) for old, new in copies if old not in after or new not in before]
    unchanged = {name for both in swapped for name in both} | (before.keys() & after.keys())
    return SignatureChange(
        entered=[name for name in after if name not in unchanged],
        left=[name for name in before if name not in unchanged],
        kept=[name for name in after if name in before],
        swapped=swapped,
    )
