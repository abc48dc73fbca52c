"""Whatever a release made public is still there. surface.json only ever grows."""

import inspect
import json
import re
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import pytest

import cstg
from cstg.cli.parser import parse
from cstg.config import AuditConfig, ModelSettings

HERE = Path(__file__).parent
SURFACE = json.loads((HERE / "surface.json").read_text())


def test_names_and_settings():
    assert set(SURFACE["names"]) <= set(cstg.__all__)
    assert all(callable(getattr(cstg, name)) for name in cstg.__all__)
    assert set(SURFACE["settings"]) <= set(AuditConfig.model_fields)
    assert set(SURFACE["model_settings"]) <= set(ModelSettings.model_fields)


@pytest.mark.parametrize(("name", "released"), SURFACE["parameters"].items())
def test_parameters_keep_their_names_and_order(name, released):
    now = inspect.signature(getattr(cstg, name)).parameters
    assert [each for each in now if each in released] == released
    assert all(now[each].kind == now[each].KEYWORD_ONLY for each in now if each not in released)


def test_members():
    result, later = cstg.load(HERE / "format_1/classification"), cstg.load(HERE / "format_2/adjusted")
    objects = {
        "result": result,
        "model": result.model,
        "selection": result.selection,
        "comparison": cstg.compare(result, result),
        "stability": cstg.stability(result.Z),
        "panel": later.panel,
        "validation": cstg.validate(later, HERE / "format_2/cohort.csv"),
    }
    for name, members in SURFACE["members"].items():
        assert [member for member in members if not hasattr(objects[name], member)] == []


@pytest.mark.parametrize(("command", "flags"), SURFACE["flags"].items())
def test_flags(command, flags, capsys):
    with pytest.raises(SystemExit):
        parse([command, "--help"])
    assert set(flags) <= set(re.findall(r"--?[\w-]+", capsys.readouterr().out))


def test_finding_codes_are_still_known():
    """test_findings.py holds the manual to these codes."""
    manual = (HERE.parents[1] / "docs" / "validation.md").read_text()
    of_audits = [code for code in SURFACE["finding_codes"] if f"`{code}`" not in manual]
    assert AuditConfig.parse({"target": "y", "accept": of_audits}).accept == of_audits


def test_entry_points(monkeypatch, tmp_path):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    assert {script.value for script in entry_points(group="console_scripts", name="cstg")} == {
        "cstg.cli:main"
    }
    for path, released in SURFACE["flows"].items():
        module, function = path.split(":")
        flow = getattr(import_module(module), function)
        assert {"name": flow.name, "parameters": list(flow.parameters.properties)} == released
