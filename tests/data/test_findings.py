import numpy as np
import pandas as pd
import pytest

ROWS = np.arange(400)


def alarms(dataset):
    return [finding for finding in dataset.findings if finding.severity != "info"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rows", "columns"), [(60, 2000), (100, 5), (300, 40), (2000, 10)])
@pytest.mark.parametrize("kind", ["normal", "flags", "counts", "skewed"])
def test_clean_tables_raise_no_alarm(rows, columns, kind, load):
    rng = np.random.default_rng(rows)
    draw = {"normal": rng.normal, "skewed": rng.lognormal, "counts": lambda size: rng.poisson(4, size)}
    x = draw.get(kind, lambda size: rng.integers(0, 2, size))(size=(rows, columns))
    y = x[:, 0] + x[:, 1] + rng.normal(size=rows) * x.std()
    frame = pd.DataFrame(x).add_prefix("m").assign(z=rng.uniform(size=rows))
    for target in (y, y > np.median(y)):
        assert alarms(load(frame.assign(y=target).sort_values("y"), target="y", context="z")) == []


@pytest.mark.parametrize(
    ("make", "severity", "words"),
    [
        (lambda f: f.assign(paid=f.y), "error", '"paid" is a copy'),
        (lambda f: f.assign(paid=(f.y * 1.8 + 32).mask(ROWS < 30)), "error", '"paid" is a copy'),
        (lambda f: f.assign(paid=np.exp(f.y * 3)), "warning", '"paid"'),
        (lambda f: f.assign(paid=f.y + f.salt / 50), "warning", '"paid"'),
        (
            lambda f: f.assign(y=f.y > 0, label=np.where(f.y > 0, "ill-", "well-") + f.site),
            "error",
            '"label"',
        ),
        (lambda f: f.assign(y=f.y > 0, flag=(f.y > 0) ^ (ROWS < 3)), "warning", '"flag"'),
        (lambda f: f.assign(y=f.y > 0, iron=f.iron.where(f.y > 0)), "warning", 'blanks in "iron"'),
        (lambda f: f.assign(y=pd.cut(f.salt, [-9, -1, 0, 9], labels=list("bca"))), "warning", '"salt"'),
        (lambda f: f.assign(a=ROWS % 17, web=ROWS % 23, y=ROWS % 17 + ROWS % 23), "error", '"a" + "web"'),
        (lambda f: f.assign(start=f.salt * 500, end=f.salt * 500 + f.y), "warning", '- "start" + "end"'),
        (lambda f: f.assign(y=f.salt + f.iron, iron=f.iron.mask(ROWS < 40)), "warning", '"salt" + "iron"'),
        (
            lambda f: f.assign(y=(f.salt + 9) / (f.iron + 4), salt=f.salt + 9, iron=f.iron + 4),
            "warning",
            "ratio",
        ),
    ],
)
def test_leaks(make, severity, words, noise, load, found):
    leak = found(load(make(noise), target="y"))["target_leak"]
    assert leak.severity == severity and words in leak.message


@pytest.mark.parametrize("units", [0.01, 7, 300, 1000])
@pytest.mark.parametrize("order", [1, -1])
def test_a_leak_is_named_by_the_copy_that_is_in_the_units_of_the_target(units, order, noise, load, found):
    frame = noise.assign(
        start=noise.salt * units, end=noise.salt * units + noise.y * units / 9, y=noise.y * units / 9
    )
    assert set(found(load(frame.iloc[:, ::order], target="y"))["target_leak"].columns) == {"start", "end"}


@pytest.mark.parametrize(
    "rule", [lambda x: x[0] + x[1], lambda x: np.sign(x[0]), lambda x: x[0] * x[1] > 0, lambda x: 2 * x[0]]
)
@pytest.mark.parametrize("values", [[-1, 1], range(1, 60), np.linspace(-2, 2, 1000)], ids=len)
def test_a_noise_free_simulation_is_audited_whatever_its_columns_are_called(rule, values, load):
    x = np.random.default_rng(0).choice(np.array(values) - np.median(values).round(), (4, 500))
    levels = [
        [
            one.severity
            for one in load(pd.DataFrame(x.T, columns=names).assign(y=rule(x)), target="y").findings
        ]
        for names in (["x0", "x1", "x2", "x3"], ["salt", "iron", "pulse", "weight"])
    ]
    assert levels[0] == levels[1]


def test_duplicate_columns_are_named_and_kept(noise, load, found):
    dataset = load(noise.assign(again=noise.salt, nearly=noise.iron.mask(ROWS == 9, 0)), target="y")
    assert 'identical: "salt" = "again". ' in found(dataset)["duplicate_columns"].message
    assert "again" in dataset.features


def test_rows_without_a_group_stand_alone(noise, load, found):
    dataset = load(noise.assign(who=pd.Series(ROWS // 4).mask(ROWS < 4)), target="y", group="who")
    assert len(set(dataset.groups[:8])) == 5 and dataset.groups.max() == 102
    assert "group_missing" in found(dataset)


def test_too_few_rows_in_a_class_or_a_context(noise, load, found):
    frame = noise.assign(y=np.where(ROWS % 100, "common", "rare"), site=noise.site.mask(ROWS < 3, "tiny"))
    findings = found(load(frame, target="y", context="site"))
    assert '"rare" (4 rows)' in findings["small_class"].message
    assert '"site=tiny" (3 rows)' in findings["small_context"].message


@pytest.mark.parametrize(
    ("context", "make"),
    [
        ("site", lambda f: f.site == "a"),
        ("salt", lambda f: f.salt > 0.3),
        ("salt", lambda f: np.sin(2 * f.salt)),
    ],
)
def test_a_context_that_determines_the_target(context, make, noise, load, found):
    assert "context_determines_target" in found(
        load(noise.assign(y=make(noise)), target="y", context=context)
    )
