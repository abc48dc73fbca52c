import pytest

import cstg


@pytest.mark.parametrize(
    ("design", "settings"),
    [("survival", {"event": "died", "context": "arm"}), ("counts", {"task": "count", "exposure": "years"})],
)
def test_drift_is_tested_through_the_residuals(design, settings, studies):
    def audit(table, **more):
        return cstg.audit(table, target="y", **settings, **more, **studies.quick)

    before, later = audit(getattr(studies, design)(0)), getattr(studies, design)(1)
    assert not cstg.compare(before, audit(later)).drifted
    first = cstg.compare(before, audit(later.assign(a=-later.a))).summary["alarms"][0]
    assert (first["feature"], first["kind"]) == ("a", "reversed")
    adjusted = cstg.compare(before, audit(later, adjust="b"))
    assert not adjusted.drifted and 'differ in "adjust"' in adjusted.sentences()[0]
