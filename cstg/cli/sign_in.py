"""The token of a server that a command starts, and how it gets to the owner's browser.

It travels to child processes in their environment. Their arguments are on show to every user.
"""

import html
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from cstg.store.atomic import write_text

TOKEN_VARIABLE = "CSTG_SERVER_TOKEN"


def new_token() -> str:
    return secrets.token_hex(24)


def with_token(address: str, token: str) -> str:
    """The link that signs a browser in, and leads it on to `address`."""
    parts = urlsplit(address)
    return parts._replace(path=parts.path or "/", query=f"token={token}").geturl()


@contextmanager
def sign_in_page(link: str, home: Path) -> Iterator[str]:
    """The URL of a file in the private `home` that leads to `link`. Others may see that URL."""
    page, target = home / f"sign-in-{urlsplit(link).port}.html", html.escape(link)
    write_text(
        page, f'<meta http-equiv="refresh" content="0;url={target}">\n<a href="{target}">Sign in</a>\n'
    )
    try:
        yield page.as_uri()
    finally:
        page.unlink(missing_ok=True)
