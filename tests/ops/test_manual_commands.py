"""Every command in the manual is one that cstg takes."""

import re
import shlex
from pathlib import Path

import pytest

from cstg.cli import flags
from cstg.cli.parser import parse
from cstg.config import AuditConfig

ROOT = Path(__file__).parents[2]


def commands(page):
    blocks = re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    lines = re.findall(r"^(?:\$ )?cstg ([^|\n]*)", "".join(blocks).replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize(
    "words", [words for page in sorted(ROOT.glob("docs/*.md")) for words in commands(page)], ids=" ".join
)
def test_a_command_in_the_docs_has_real_flags_and_valid_values(words):
    assert AuditConfig.parse({"target": "y"} | flags.settings(parse(words))).target
