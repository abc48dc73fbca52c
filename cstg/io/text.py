"""How names, labels and words in a table compare."""

import re
import unicodedata

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad"))
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:[.,](?!000$)0+)?")


def vocabulary(words: str) -> frozenset[str]:
    """A set of words, written with spaces between them and in the form that `fold` gives."""
    return frozenset(words.split())


ALWAYS_MISSING = vocabulary(r"? . -- — – n/a n.a. nan nat null <na> <null> (null) (blank) \n") | {""}
ALWAYS_MISSING |= vocabulary("#na #n/a #nv #div/0! #value! #ref! #num! #null! #name?") | {"#n/a n/a"}
# These can be real categories: Namibia, no treatment, the minus strand.
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | vocabulary("na none - missing unknown nil .. ... n.a")


def tidy(text: str) -> str:
    """`text` without stray spaces and invisible marks."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def fold(text: str) -> str:
    """The form in which two spellings of one word are equal."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE))
    return " ".join(text.split()).casefold()


def name_key(name: str) -> str:
    """The form in which column names are equal, whatever their case, spaces and underscores."""
    return fold(name.replace("_", " "))


def label_key(text: str) -> str:
    """The form in which IDs are equal although a spreadsheet has respelt them: 007, 7 and 7.0."""
    key = fold(text)
    match = _WHOLE_NUMBER.fullmatch(key)
    return match[1] if match else key


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key that puts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", text)
    key = [(0, part) for part in parts]
    numbers = [digits.lstrip("0") for digits in parts[1::2]]
    key[1::2] = [(len(digits), digits) for digits in numbers]
    return key


def number_text(value: float) -> str:
    """The shortest spelling of a number: 45, not 45.0."""
    return str(plain_number(value))


def plain_number(value: float) -> float:
    """`value` as a Python int where it is whole, and without the noise of binary fractions otherwise."""
    value = float(value)
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.12g}")
