"""Files of SPSS, Stata and SAS, through pyreadstat."""

import re
from pathlib import Path
from typing import Any

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.archives import damaged
from cstg.io.formats import import_extra
from cstg.io.frames import dates_from, from_frame
from cstg.io.labels import add_labels
from cstg.io.table import Table, check_size

_DAY = 86_400
# A date is a number with a display format. For each pattern of formats: the day that it counts from, and the seconds
# in its unit. Formats of durations, such as TIME and DTIME, are not here, so those stay numbers of seconds.
_SPSS = {r"[AEJS]?DATE[\d.]*$|DATETIME|YMDHMS|MOYR|QYR|WKYR": ("1582-10-14", 1.0)}
_STATA = {
    r"%-?t[cC]": ("1960-01-01", 0.001),
    r"%-?(t[db]|d)": ("1960-01-01", _DAY),
    # The middle of a week, month, quarter or half-year of average length always lies within the real one.
    r"%-?tw": ("1960-01-04", 365.2425 * _DAY / 52),
    r"%-?tm": ("1960-01-15", 365.2425 * _DAY / 12),
    r"%-?tq": ("1960-02-15", 365.2425 * _DAY / 4),
    r"%-?th": ("1960-04-01", 365.2425 * _DAY / 2),
}
_SAS = {
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM|TOD\d*\.?\d*$|TIMEAMPM"
    r"|(IS|E|B)8601(D[TNXZ]|T[MXZ]|L[XZ])": ("1960-01-01", 1.0),
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|WEEKDAT[EX]|WORDDAT[EX]|JULIAN|NLDATE"
    r"|(IS|E|B)8601DA)[\d.]*$": ("1960-01-01", _DAY),
}
_DATE_FORMATS = {"sav": _SPSS, "por": _SPSS, "dta": _STATA, "sas7bdat": _SAS, "xport": _SAS}


def read_statistical(path: Path, label: str, settings: FileSettings, kind: str) -> Table:
    """Read a file of SPSS, Stata or SAS. `kind` is pyreadstat's name for its format, such as "sav".

    Declared missing codes become missing, and labelled columns keep their codes.
    """
    pyreadstat = import_extra("pyreadstat", "readstat", label)
    read = getattr(pyreadstat, f"read_{kind}")
    # It takes iconv's names. A portable file has a character table of its own.
    encoding = {"encoding": _iconv_name(settings.encoding)} if settings.encoding and kind != "por" else {}
    try:
        _, metadata = read(str(path), metadataonly=True, **encoding)
        check_size(label, metadata.number_rows or 0, metadata.number_columns, settings)
        # Its own conversion fails on floats and on dates out of range, and wraps durations at 24 hours.
        frame, metadata = read(str(path), disable_datetime_conversion=True, **encoding)
        labels = metadata.variable_value_labels
        # SAS keeps its labels in a catalog beside the data.
        for catalog in (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")):
            if kind == "sas7bdat" and catalog.is_file():
                formats = pyreadstat.read_sas7bcat(str(catalog), **encoding)[1].value_labels
                labels = {name: formats.get(one, {}) for name, one in metadata.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            problem = f"{label} has text that cannot be read as {settings.encoding or 'UTF-8 or as the file declares'}"
            raise InputError(f"{problem}. Give the right --encoding, such as cp1252 or latin-1.") from None
        raise damaged(label) from None
    # Stata's floats have seven digits, and 5.1 is not to be reported as 5.0999999.
    types: dict[str, Any] = metadata.readstat_variable_types
    frame = frame.astype({name: "float32" for name, one in types.items() if one == "float"})
    for name, display in metadata.original_variable_types.items():
        for pattern, (origin, seconds) in _DATE_FORMATS[kind].items():
            if types[name] != "string" and re.match(pattern, display or ""):
                frame[name] = dates_from(frame[name].to_numpy(float), origin, seconds)
                labels.pop(name, None)
    return add_labels(from_frame(frame, label=label), labels, settings).read_as(format=kind)


def _iconv_name(encoding: str) -> str:
    """Python's name of an encoding as iconv spells it."""
    return {"utf-8-sig": "utf-8", "mac-roman": "macintosh"}.get(encoding, encoding.replace("_", "-"))
