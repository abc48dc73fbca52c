"""Keep the credentials in URLs out of whatever is printed, logged or stored."""

import re
from typing import Any

MASK = "***"

# People paste passwords with "@" and "/" unescaped, so the credentials run to the last "@". A port
# followed by a path is not a password. A user name alone is often a token, and is masked too.
_PASSWORD = re.compile(r"(?<=://)([^\s/:]*):(?!\d+/)\S*@")
_TOKEN = re.compile(r"(?<=://)[^\s/:@]+@")
_QUERY = re.compile(
    r"([?&][\w.-]*(?:pass|pwd|secret|token|key|sig|credential|auth|code|jwt|sas|session)[\w.-]*=)[^\s&\"']+",
    re.IGNORECASE,
)


def redact(value: Any) -> Any:
    """`value` with the credentials of every URL masked, in text and in nested lists and dicts."""
    if isinstance(value, dict):
        return {key: redact(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact(item) for item in value]
    if not isinstance(value, str):
        return value
    value = _TOKEN.sub(f"{MASK}@", _PASSWORD.sub(rf"\1:{MASK}@", value))
    return _QUERY.sub(rf"\1{MASK}", value)


def link(url: str) -> str:
    """`url` without its credentials and its query: a name for a file, or an address for a browser."""
    if "://" not in url:
        return url
    return re.sub(r"(?<=://)[^/]*@|\?[^/]*=.*", "", redact(url))
