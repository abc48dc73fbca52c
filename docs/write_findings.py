"""Rewrite the tables at the end of findings.md from cstg/config/codes.py."""

from pathlib import Path

from cstg.config.codes import CODES

PAGE, HEADING = Path(__file__).with_name("findings.md"), "## All codes\n"


def page() -> str:
    text = PAGE.read_text("utf-8").partition(HEADING)[0] + HEADING
    for title, codes in CODES.items():
        text += f"\n### {title}\n\n| Code | Level | Meaning |\n|---|---|---|\n"
        text += "".join(f"| `{code}` | {levels} | {meaning} |\n" for code, (levels, meaning) in codes.items())
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
