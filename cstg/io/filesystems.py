"""The file system behind a URL, for tables and for results alike."""

import re
from typing import Any

import fsspec

# A transfer may take as long as it needs. These are the seconds for which a server may send nothing.
HTTP_SILENCE = 60
S3_SILENCE = 15


def open_url(url: str) -> tuple[Any, str]:
    """The fsspec file system of `url`, with no memory of earlier listings, and the path in it.

    The user's own fsspec configuration wins over our limits.
    """
    protocols = set(re.findall(r"(?:^|::)(https?|s3a?)://", url))
    system, path = fsspec.core.url_to_fs(url, **{protocol: _options(protocol) for protocol in protocols})
    for layer in (system, getattr(system, "fs", system)):  # A local cache wraps the store.
        layer.invalidate_cache()
        if "s3" in layer.protocol:
            layer.retries = 1  # s3fs would repeat all of botocore's attempts five times.
    return system, path


def _options(protocol: str) -> dict[str, Any]:
    """What the client of `protocol` is to be given."""
    ours: dict[str, Any]
    if protocol.startswith("http"):
        from aiohttp import ClientTimeout

        timeout = ClientTimeout(total=None, sock_connect=HTTP_SILENCE, sock_read=HTTP_SILENCE)
        key, ours = "client_kwargs", {"trust_env": True, "timeout": timeout}
    else:
        # botocore's standard mode makes three attempts.
        key, ours = "config_kwargs", {"read_timeout": S3_SILENCE, "retries": {"mode": "standard"}}
    for name in ("http", "https") if protocol.startswith("http") else ("s3", "s3a"):
        ours |= fsspec.config.conf.get(name, {}).get(key, {})
    return {key: ours}
