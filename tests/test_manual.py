"""The manual's examples run, its links lead somewhere, and it leaves out nothing public."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import cstg
from cstg.config import AuditConfig, ModelSettings
from cstg.config.selector import build

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


# test_tutorials.py follows the tutorials.
WITH_PYTHON = [page for page in PAGES if blocks(page, "python") and not page.name.startswith("tutorial")]


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path):
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=tmp_path, check=True)


@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page, "toml")])
def test_settings_examples_are_valid(block):
    config = AuditConfig.parse({"target": "y"} | tomllib.loads(block))
    assert not isinstance(build(config.selector), dict)


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"(?<!right)\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_public_name_and_setting_is_described():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in cstg.__all__ if f"cstg.{name}" not in manual] == []
    settings = [*AuditConfig.model_fields, *ModelSettings.model_fields]
    assert [name for name in settings if not re.search(rf"[`\[-]{name.replace('_', '[_-]')}\b", manual)] == []
