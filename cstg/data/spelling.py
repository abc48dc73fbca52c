"""What the words in a table mean."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from cstg.io.numerals import value_key
from cstg.io.text import fold, vocabulary

TRUE_WORDS = vocabulary("true yes y t wahr ja vrai oui verdadero sí si 是")
FALSE_WORDS = vocabulary("false no n f falsch nein faux non falso 否")
_PLACES = vocabulary(
    """ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bl bm bn bo bq br bs
    bt bv bw by bz ca cc cd cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee eg
    eh er es et fi fj fk fm fo fr ga gb gd ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr
    ht hu id ie il im in io iq ir is it je jm jo jp ke kg kh ki km kn kp kr kw ky kz la lb lc li lk lr
    ls lt lu lv ly ma mc md me mf mg mh mk ml mm mn mo mp mq mr ms mt mu mv mw mx my mz nc ne nf ng ni
    nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru rw sa sb sc sd se sg
    sh si sj sk sl sm sn so sr ss st sv sx sy sz tc td tf tg th tj tk tl tm tn to tr tt tv tw tz ua ug
    um us uy uz va vc ve vg vi vn vu wf ws ye yt za zm zw uk eu an oc ap emea apac apj latam amer asia
    anz mea mena row"""
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?")


def plain_moment(text: str) -> str:
    """An ISO date and time without the zeros that Arrow, JSON and CSV each write differently. Other text stays."""
    if moment := _MOMENT.fullmatch(text):
        return "{} {}{}".format(*moment.groups("")).removesuffix(" 00:00:00")
    return text


def level_key(text: str) -> str:
    """`fold`, and without the full stop that some files put after a category."""
    key = fold(text)
    return key[:-1] if len(key) > 1 and key[-1] == "." and key[-2].isalpha() else key


def code_of(value: str, codes: tuple[str, ...], labels: tuple[str, ...]) -> str:
    """The code of a labelled column's `value`, which may be spelt as its label or as its code."""
    key = value_key(value)
    return _codes_by_label(codes, labels).get(key, key)


def other_spellings(values: Sequence[str], labels: Mapping[str, str]) -> tuple[str, ...]:
    """The labels of those `values` that are codes, and the codes of those that are labels."""
    keys = set(map(value_key, values))
    named = [pair for pair in labels.items() if not keys.isdisjoint(map(value_key, pair))]
    return tuple(fold(text) for pair in named for text in pair if value_key(text) not in keys)


@lru_cache(maxsize=64)
def _codes_by_label(codes: tuple[str, ...], labels: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(map(value_key, labels), codes, strict=True))


@lru_cache(maxsize=16)  # Several checks in a row ask about one column.
def words(name: str) -> list[str]:
    """The words of a column name: "MouseID" and "mouse_id" both give mouse, id."""
    return list(map(str.lower, _WORDS.findall(name)))


def are_places(keys: Sequence[str]) -> bool:
    """Whether `keys` are country or region codes, among which NA is Namibia or North America."""
    if not keys or set("".join(keys)) <= set("acgt") or set(keys) <= TRUE_WORDS | FALSE_WORDS:
        return False
    return sum(key in _PLACES for key in keys) >= 0.75 * len(keys)
