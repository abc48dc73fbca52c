"""How words and numbers in a table compare."""

import re
import unicodedata
from collections.abc import Sequence

# Words are compared in their folded form throughout.
ALWAYS_MISSING = frozenset(
    (
        "",
        "?",
        "n/a",
        "n.a.",
        "nan",
        "nat",
        "null",
        "<na>",
        "<null>",
        "(null)",
        "(blank)",
        "\\n",
        "#na",
        "#n/a",
    )
    + ("#n/a n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", ".", "--", "—", "–")
)
# These can be real categories: Namibia, no treatment, the minus strand.
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {"na", "none", "-", "missing", "unknown", "nil", "..", "...", "n.a"}
TRUE_WORDS = frozenset(("true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si", "是"))
FALSE_WORDS = frozenset(("false", "no", "n", "f", "falsch", "nein", "faux", "non", "falso", "否"))

_PLACES = frozenset(
    re.findall(
        r"\w+",
        """ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bl bm bn bo bq br bs
        bt bv bw by bz ca cc cd cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee eg
        eh er es et fi fj fk fm fo fr ga gb gd ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr
        ht hu id ie il im in io iq ir is it je jm jo jp ke kg kh ki km kn kp kr kw ky kz la lb lc li lk lr
        ls lt lu lv ly ma mc md me mf mg mh mk ml mm mn mo mp mq mr ms mt mu mv mw mx my mz nc ne nf ng ni
        nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru rw sa sb sc sd se sg
        sh si sj sk sl sm sn so sr ss st sv sx sy sz tc td tf tg th tj tk tl tm tn to tr tt tv tw tz ua ug
        um us uy uz va vc ve vg vi vn vu wf ws ye yt za zm zw uk eu an oc ap emea apac apj latam amer asia
        anz mea mena row""",
    )
)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad"))
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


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


def level_key(text: str) -> str:
    """`fold`, and without the full stop that some files put after a category."""
    key = fold(text)
    return key[:-1] if len(key) > 1 and key[-1] == "." and key[-2].isalpha() else key


def words(name: str) -> list[str]:
    """The words of a column name: "MouseID" and "mouse_id" both give mouse, id."""
    return [word.lower() for word in _WORDS.findall(name)]


def are_places(keys: Sequence[str]) -> bool:
    """Whether `keys` are country or region codes, among which NA is Namibia or North America."""
    if not keys or set("".join(keys)) <= set("acgt") or set(keys) <= TRUE_WORDS | FALSE_WORDS:
        return False
    return sum(key in _PLACES for key in keys) >= 0.75 * len(keys)


def number_text(value: float) -> str:
    """The shortest spelling of a number: 45, not 45.0."""
    return str(plain_number(value))


def plain_number(value: float) -> float:
    """`value` as a Python int where it is whole, and without the noise of binary fractions otherwise."""
    value = float(value)
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.12g}")
