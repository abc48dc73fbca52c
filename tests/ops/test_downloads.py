"""Tables behind HTTP and in buckets: proxies, rights, stale listings and servers that fall silent."""

import http.server
import threading
import time
from contextlib import ExitStack

import httpx
import pytest

from cstg.config.reading import FileSettings
from cstg.errors import InputError, TransientError
from cstg.io import filesystems, read_table

TABLE = b"a,y\n" + b"".join(b"%d,%d\n" % (row, row % 2) for row in range(20))


def rows_at(url):
    return read_table(FileSettings(data=[url])).rows


@pytest.fixture
def serve(monkeypatch):
    """Start a server whose every request goes to `answer(handler)`. Gives its address."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def serve(answer):
        members = {"do_GET": answer, "do_HEAD": answer, "log_message": lambda *_: None}
        handler = type("Handler", (http.server.BaseHTTPRequestHandler,), members)
        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    with ExitStack() as stack:
        yield serve


def reply(handler, content=TABLE, status=200, headers=None):
    handler.send_response(status)
    for name, value in (headers or {"Content-Length": len(TABLE)}).items():
        handler.send_header(name, value)
    handler.end_headers()
    handler.wfile.write(content)


def stay_silent(handler):
    """Until the client hangs up."""
    handler.rfile.read()


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_http_goes_through_the_proxy(variable, chain, serve, monkeypatch):
    asked = []
    origin = serve(lambda handler: reply(handler, status=403))
    monkeypatch.setenv(variable, serve(lambda handler: (asked.append(handler.path), reply(handler))))
    assert rows_at(f"{chain}{origin}/t.csv") == 20 and set(asked) == {f"{origin}/t.csv"}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(InputError, match="no permission"):
        rows_at(f"{origin}/t.csv")


def test_a_download_is_limited_by_its_silence_and_not_by_its_length(serve, monkeypatch):
    def trickle(handler):
        reply(handler, b"")
        for line in TABLE.splitlines(keepends=True):
            time.sleep(0.07)
            handler.wfile.write(line)

    monkeypatch.setattr(filesystems, "HTTP_SILENCE", 1)
    assert rows_at(f"{serve(trickle)}/t.csv") == 20
    assert filesystems.open_url("https://127.0.0.1/t.csv")[0].client_kwargs["timeout"].total is None
    for answer in (stay_silent, lambda handler: (reply(handler, TABLE[:40]), stay_silent(handler))):
        with pytest.raises(TransientError, match="fell silent"):
            rows_at(f"{serve(answer)}/t.csv")


def test_a_download_that_breaks_off_is_no_shorter_table(serve):
    with pytest.raises(TransientError, match="could not be read"):
        rows_at(f"{serve(lambda handler: reply(handler, TABLE[:-5]))}/t.csv")


@pytest.fixture
def put(bucket, s3):
    def put(name, content=TABLE):
        url = f"{s3['AWS_ENDPOINT_URL']}/{bucket.removeprefix('s3://')}/{name}"
        httpx.put(
            url, content=content, headers={"x-amz-acl": "public-read"}, trust_env=False
        ).raise_for_status()

    return put


@pytest.fixture
def reach_through(serve, bucket, monkeypatch):
    """Put `answer` in the place of the S3 server."""
    import s3fs

    def reach_through(answer):
        address = serve(answer)
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, address)
        s3fs.S3FileSystem.clear_instance_cache()

    yield reach_through
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("place", ["{}/parts", "{}/parts/", "{}/parts/*.csv", "simplecache::{}/parts/*.csv"])
def test_a_second_look_sees_a_new_object(place, bucket, put):
    put("parts/1.csv")
    assert rows_at(place.format(bucket)) == 20
    put("parts/2.csv")
    assert rows_at(place.format(bucket)) == 40


def test_an_object_that_has_grown_is_read_whole(bucket, put):
    put("t.csv")
    assert rows_at(f"{bucket}/*.csv") == 20
    put("t.csv", TABLE + b"20,0\n")
    assert rows_at(f"{bucket}/t.csv") == 21


def test_one_object_needs_no_right_to_list(bucket, put, s3, reach_through):
    def only_objects(handler):
        if not handler.path.endswith(".csv"):
            return reply(handler, b"", 403, {"Content-Length": 0})
        url = s3["AWS_ENDPOINT_URL"] + handler.path
        answer = httpx.request(handler.command, url, headers=dict(handler.headers), trust_env=False)
        reply(handler, answer.content, answer.status_code, answer.headers)

    put("study/t.csv")
    reach_through(only_objects)
    assert rows_at(f"{bucket}/study/t.csv") == 20
    for needs_a_list in ("study", "study/*.csv"):
        with pytest.raises(InputError, match="permission"):
            rows_at(f"{bucket}/{needs_a_list}")


def test_a_silent_store_is_asked_three_times(bucket, reach_through, monkeypatch):
    asked = []
    monkeypatch.setattr(filesystems, "S3_SILENCE", 0.3)
    reach_through(lambda handler: (asked.append(handler.path), stay_silent(handler)))
    with pytest.raises(TransientError, match="fell silent"):
        rows_at(f"{bucket}/t.csv")
    assert len(asked) == 3
