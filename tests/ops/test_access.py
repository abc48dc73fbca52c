"""Other users of the machine get nothing: not from the servers that cstg starts, and not from its home."""

import json
import os
import re
import signal
import stat
from pathlib import Path
from urllib.request import url2pathname

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from cstg import InputError, audit
from cstg.cli.sign_in import new_token
from cstg.store.atomic import locked, write_text
from cstg.store.home import home as find_home

TOKEN = os.environ["PREFECT_API_AUTH_STRING"]  # of the `api` server, which is the one that commands start


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def web(api):
    """A browser that has not signed in."""
    with httpx.Client(base_url=api.url.removesuffix("/api"), trust_env=False, timeout=60) as client:
        yield client


@settings(max_examples=10)
@given(wrong=st.text(max_size=30) | st.sampled_from([TOKEN[:-1], f"{TOKEN}0", TOKEN.upper()]))
def test_prefect_refuses_any_other_token(web, wrong):
    assert web.post("/api/flows/filter", auth=("me", wrong)).status_code == 401
    assert web.get("/api/health", params={"token": wrong}).status_code == 401
    cookie = f"cstg-{web.base_url.port}={ascii(wrong)[1:-1]};"
    assert web.get("/runs", headers={"cookie": cookie}).status_code == 401


def test_the_link_signs_a_browser_in_for_this_server_s_pages_alone(web):
    refused = web.get("/api/health")
    assert refused.status_code == 401 and "cstg ui" in refused.text
    opened = web.get("/runs", params={"token": TOKEN, "page": 2}, headers={"sec-fetch-mode": "navigate"})
    assert opened.headers["location"] == str(web.base_url.join("/runs?page=2"))
    assert "HttpOnly" in opened.headers["set-cookie"]
    own = str(web.base_url).rstrip("/")
    assert web.post("/api/flows/filter", headers={"origin": own}).is_success
    for origin in ("http://127.0.0.1:1", "null"):
        assert web.post("/api/flows/filter", headers={"origin": origin}).status_code == 401


@pytest.mark.parametrize("path", ["events/in", "events/out", "logs/out"])
def test_a_websocket_needs_the_token(api, path):
    url = f"{api.url.replace('http', 'ws')}/{path}"

    def answer(message):
        with connect(url, subprotocols=["prefect"], proxy=None) as socket:
            socket.send(json.dumps(message))
            return json.loads(socket.recv(60))

    with pytest.raises(InvalidStatus, match="403"), connect(url, proxy=None):
        pass
    for message in ({"type": "auth", "token": None}, {"type": "auth", "token": "x"}, {"type": "auth"}, []):
        with pytest.raises(ConnectionClosedError, match="Invalid token"):
            answer(message)
    assert answer({"type": "auth", "token": TOKEN}) == {"type": "auth_success"}


def test_ui_opens_the_runs_in_one_step_for_its_owner_alone_and_ends_with_its_parent(
    shell, command, kit, reference, request
):
    """The browser is a script here, which notes its argument."""
    assert command("ui").code == 2
    home = request.getfixturevalue("home")
    odd = kit.table().rename(columns={"site": "部位 [x]", "a": "=1+1", "b": "<b>"})
    audit(odd, target="y", context="部位 [x]", selector="lasso", resamples=8, out="run")
    assert command("log", "run", reference.folder).code == 0

    browser = shell.folder.parent / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {browser}.txt\n')
    browser.chmod(0o755)
    process = shell.start("cstg", "ui", "--port", 0, BROWSER=str(browser))
    noted = browser.with_suffix(".txt")
    kit.until(lambda: (noted.exists() and noted.read_text()) or process.poll() is not None)
    link, address, token = re.search(r"((http://\S+)/\?token=(\w+)#\S+)", process.out.read_text()).groups()
    page = Path(url2pathname(noted.read_text().strip().removeprefix("file://")))
    assert page.parent == home and link.replace("&", "&amp;") in page.read_text()
    assert (mode(home), mode(process.out)) == (0o700, 0o600)
    assert token not in shell.arguments() + noted.read_text() + process.err.read_text()
    assert len(token) == len(new_token()) >= 32 and token != new_token()

    search = "/api/2.0/mlflow/runs/search"
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as web:
        assert {web.get(path).status_code for path in ("/", "/health", "/get-artifact", search)} == {401}
        assert web.get(link).is_success
        runs = web.post(search, json={"experiment_ids": re.findall(r"experiments/(\d+)", link)}).json()[
            "runs"
        ]
        first, second = ({metric["key"] for metric in run["data"]["metrics"]} for run in runs)
        assert first == second and {"stability", "stability_low", "score_held_out"} <= first
        artifact = {"run_uuid": runs[0]["info"]["run_id"], "path": "summary.json"}
        assert web.get("/get-artifact", params=artifact).json()["verdict"]
        assert web.get("/ajax-api/3.0/mlflow/assistant/config").status_code == 404
    process.send_signal(signal.SIGKILL)
    kit.until(lambda: not shell.alive(), 30)
    assert [path for path, content in kit.files(shell.folder).items() if token.encode() in content] == [page]


@pytest.mark.parametrize("named", [None, "state", "deep/down/state"])
@pytest.mark.parametrize("exists", [False, True])
def test_the_home_is_private_whoever_writes_first(here, monkeypatch, named, exists):
    if named:
        monkeypatch.setenv("CSTG_HOME", named)
    folder = here / (named or ".cstg")
    if exists:
        folder.mkdir(parents=True)
        folder.chmod(0o775)
    assert find_home() == folder and (mode(folder) == 0o700 if exists else not folder.exists())
    with locked(folder / "runs/a/lock"):
        assert mode(folder) == 0o700
    write_text(here / "shared/a.txt", "")
    assert mode("shared") == mode(here)


def test_a_direct_audit_makes_a_private_home(command, kit):
    assert command("audit", "table.csv", "--direct", *kit.flags).code == 0 and mode(".cstg") == 0o700


def test_a_folder_for_all_users_is_no_home_and_stays_as_it_is(here, monkeypatch):
    (common := here / "tmp").mkdir()
    common.chmod(0o1777)
    monkeypatch.setenv("CSTG_HOME", str(common))
    with pytest.raises(InputError, match="Set CSTG_HOME to a folder of your own"):
        write_text(find_home() / "demo.csv", "")
    assert mode(common) == 0o1777 and not list(common.iterdir())
