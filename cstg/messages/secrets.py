"""Keep the credentials and queries of URLs out of whatever is printed, logged or stored."""

import re
from typing import Any

MASK = "***"

# People paste passwords with "@" and "/" unescaped, so the credentials run to the last "@". A port
# followed by a path is not a password. A user name alone is often a token, and is masked too.
_PASSWORD = re.compile(r"(?<=://)([^\s/:]*):(?!\d+/)\S*@")
_TOKEN = re.compile(r"(?<=://)[^\s/:@]+@")
# Any parameter may be a token. Outside HTTP, a "?" without a parameter after it is part of a glob.
_QUERY = re.compile(r"""(https?://[^\s?#]*|://[^\s?#]*(?=\?[^\s/]*=))\?\S*[^\s"'.,:;)]""", re.IGNORECASE)
_QUERY_TO_THE_END = re.compile(r'(https?://[^?#]*|://[^?#]*(?=\?[^\s/]*=))\?[^\s"].*', re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:pass|pwd|secret|token|key|sig|credential|auth|code|jwt|sas|session)[\w.-]*=)[^\s&\"']+",
    re.IGNORECASE,
)
# Here a user name is no token, and these parameters are no secrets, so the URL can be stored and shared.
_OPEN_POSTGRES = re.compile(
    r"postgres[\w+]*://([\w.-]+@)?[\w.-]*(:\d+)?/[\w.-]*"
    r"([?&](host|port|user|sslmode|sslrootcert|connect_timeout)=[\w./-]*)*"
)
# SQLAlchemy also takes a password that has spaces, or starts like a port.
_POSTGRES_PASSWORD = re.compile(r"^(postgres[\w+]*://[^/:]*):.*@", re.DOTALL)
_POSTGRES_UNCLEAR = re.compile(r"^(postgres[\w+]*://).*\?\w+=.*@.*", re.DOTALL)


def redact(value: Any) -> Any:
    """Mask the credentials and the query of every URL.

    Parameters
    ----------
    value
        Text, or lists and dicts of it. An item that starts with a URL is taken to be one, spaces and all.

    Returns
    -------
    A copy with `MASK` in their places.
    """
    if isinstance(value, dict):
        return dict(zip(value, redact(list(value.values())), strict=True))
    if isinstance(value, list | tuple):
        return [_masked_url(item) if _is_url(item) else redact(item) for item in value]
    return _masked(value, _QUERY) if isinstance(value, str) else value


def link(url: str) -> str:
    """`url` without its credentials and its query: a name for a file, or an address for a browser."""
    if "://" not in url:
        return url
    masked = _masked(_without_postgres_password(url), _QUERY_TO_THE_END)
    return re.sub(r"(?<=://)[^/]*@", "", masked).removesuffix(f"?{MASK}")


def is_masked(url: str) -> bool:
    """Whether `url` has lost a part to `redact`, and so cannot be opened."""
    return "://" in url and any(part in url for part in (f"{MASK}@", f"?{MASK}", f"={MASK}"))


def source_identity(url: str) -> str:
    """`url` without what changes when its credentials do. It keeps other parameters, so only hash it."""
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _without_credentials(_without_postgres_password(url)))


def _is_url(value: Any) -> bool:
    """Whether `value` is text that starts with a scheme."""
    return isinstance(value, str) and re.match(r"\S*://", value) is not None


def _masked_url(url: str) -> str:
    """Text that is one URL from end to end, with its credentials and its query masked."""
    if _OPEN_POSTGRES.fullmatch(url):
        return url
    return _masked(_without_postgres_password(url), _QUERY_TO_THE_END)


def _without_postgres_password(url: str) -> str:
    """With an "@" after a "?", the password could be on either side of both, so only the scheme is kept."""
    return _POSTGRES_PASSWORD.sub(rf"\1:{MASK}@", _POSTGRES_UNCLEAR.sub(rf"\1{MASK}@", url))


def _without_credentials(text: str) -> str:
    """`text` with passwords and tokens before a host masked."""
    return _TOKEN.sub(f"{MASK}@", _PASSWORD.sub(rf"\1:{MASK}@", text))


def _masked(text: str, query: re.Pattern[str]) -> str:
    """`text` with credentials, and whatever `query` finds, masked."""
    return query.sub(rf"\1?{MASK}", _without_credentials(text))
