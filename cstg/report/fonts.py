"""Users' text in matplotlib, which draws a box for any letter that its font lacks."""

from functools import cache

from matplotlib import font_manager

from cstg.messages.phrases import printable
from cstg.report.text import short

_USUAL = "DejaVu Sans"  # comes with matplotlib


@cache
def _families() -> list[str]:
    """Upright families of normal weight, the sans-serif ones first. Last Resort's letters are the boxes."""
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight in (400, "normal") and "Last Resort" not in font.name
    }
    return sorted(names, key=lambda name: (name != _USUAL, "Sans" not in name, name))


@cache
def _letters(family: str) -> frozenset[int]:
    try:
        wanted = font_manager.FontProperties(family=[family], style="normal", weight="normal")
        font = font_manager.get_font(font_manager.findfont(wanted, fallback_to_default=False))
    except (OSError, RuntimeError, ValueError):  # matplotlib's list of fonts can be out of date
        return frozenset()
    return frozenset(font.get_charmap())


class Fonts:
    """Makes text drawable, and gathers the font families that it takes."""

    def __init__(self) -> None:
        self.families = [_USUAL]

    def __call__(self, text: str, most: int = 36) -> str:
        return "".join(map(self._letter, printable(short(text, most))))

    def _letter(self, letter: str) -> str:
        for family in self.families + _families():
            if ord(letter) in _letters(family):
                if family not in self.families:
                    self.families.append(family)
                return letter
        return ascii(letter)[1:-1]  # a code still tells two names apart
