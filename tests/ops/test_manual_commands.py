"""The README's commands run as written, and every command in the manual is one that cstg takes."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cstg.cli import flags
from cstg.cli.parser import parse
from cstg.config import AuditConfig

ROOT = Path(__file__).parents[2]


def commands(page):
    blocks = re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    lines = re.findall(r"^(?:\$ )?cstg (.*)", "".join(blocks).replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def patients(seed, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=["ca", "thal", "chol", "oldpeak", "thalach"])
    frame = frame.assign(age=rng.integers(35, 75, rows), sex=rng.choice(["female", "male"], rows))
    return frame.assign(disease=(frame["ca"] + frame["thal"] + 0.7 * rng.normal(size=rows) > 0).astype(int))


def test_the_readme_leads_from_an_audit_to_a_comparison_and_a_check(flow_command):
    patients(0).to_csv("heart.csv", index=False)
    patients(1).to_csv("later.csv", index=False)
    shown = ""
    for words in commands(ROOT / "README.md"):
        if words != ["ui"]:  # it runs until it is stopped
            done = flow_command(*words)
            assert done.code == 0, done.err
            shown += done.out
    assert shown.count("Verdict: pass") == 3 and shown.count("No drift found") == 2
    assert Path("heart/report.html").exists()


@pytest.mark.parametrize(
    "words", [words for page in sorted(ROOT.glob("docs/*.md")) for words in commands(page)], ids=" ".join
)
def test_a_command_in_the_docs_has_real_flags_and_valid_values(words):
    assert AuditConfig.parse({"target": "y"} | flags.settings(parse(words))).target
