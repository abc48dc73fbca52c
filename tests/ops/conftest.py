"""Small tables, and real commands and servers on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

import cstg
from cstg.cli import entry
from cstg.cli.children import Child
from cstg.cli.sign_in import TOKEN_VARIABLE

# Importing Prefect creates its home, which should not be the developer's own.
os.environ.setdefault("PREFECT_HOME", os.devnull)

QUICK = {"target": "y", "context": ["site"], "resamples": 8, "model": {"penalty": 0.05, "steps": 200}}
QUICK_FLAGS = ["--target", "y", "--context", "site", "--resamples", 8, "--penalty", 0.05, "--steps", 200]
QUICK_TOML = 'target = "y"\ncontext = ["site"]\nresamples = 20\nmodel = {penalty = 0.05, steps = 200}\n'


class Kit:
    """What the tests of this folder share."""

    settings, flags, toml = QUICK, QUICK_FLAGS, QUICK_TOML

    @staticmethod
    def flags_with(*more):
        """The usual flags and `more`, which replace those of the same name."""
        pairs = zip(QUICK_FLAGS[::2], QUICK_FLAGS[1::2], strict=True)
        return [
            *(word for pair in pairs if pair[0] == "--context" or pair[0] not in more for word in pair),
            *more,
        ]

    @staticmethod
    def table(seed=0, south="b", rows=300):
        """In the north y follows a. In the south it follows the column named by `south`."""
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(rows, 6)).round(3), columns=list("abcdef"))
        frame["site"] = rng.choice(["north", "south"], rows)
        signal = np.where(frame["site"] == "north", frame["a"], frame[south])
        return frame.assign(y=(2 * signal + 0.5 * rng.normal(size=rows)).round(3))

    @staticmethod
    def until(condition, seconds=180, every=0.02):
        """The first true value of `condition()`. The limit is only there so that a failure ends."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(every)
        return value

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as holder:
            return holder.getsockname()[1]

    @staticmethod
    def files(folder):
        return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Shell:
    """Runs programs in one folder, and knows every process that came of them by a mark in its environment."""

    def __init__(self, folder):
        self.folder, self.mark = folder, uuid4().hex
        self.environment = {
            "CSTG_TEST_MARK": self.mark,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PREFECT_HOME": str(folder.parent / f"{folder.name}-prefect"),
        }
        self._started = []

    def start(self, *command, prepare=None, **environment):
        inherited = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
        logs = [self.folder.parent / f"{self.mark}-{len(self._started)}.{name}" for name in ("out", "err")]
        with logs[0].open("w") as out, logs[1].open("w") as err:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=inherited | self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                preexec_fn=prepare,
            )
        process.out, process.err = logs
        self._started.append(process)
        return process

    def finish(self, process):
        return Finished(process.wait(300), process.out.read_text(), process.err.read_text())

    def run(self, *command, **options):
        return self.finish(self.start(*command, **options))

    def alive(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CSTG_TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def arguments(self):
        """What `ps` shows every user of these processes."""
        words = []
        for process in self.alive():
            with suppress(psutil.Error):
                words += process.cmdline()
        return " ".join(words)

    def close(self):
        for process in self.alive():
            with suppress(psutil.Error):
                process.kill()
        for process in self._started:
            process.wait()


class Api:
    def __init__(self, url, token, pid=None, folder=None):
        self.url, self._pid, self.folder = url, pid, folder
        self.web = httpx.Client(base_url=url, auth=("", token), timeout=60, trust_env=False)

    @contextmanager
    def frozen(self):
        """The server takes connections, and answers none."""
        os.kill(self._pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self._pid, signal.SIGCONT)

    def post(self, path, **body):
        return self.web.post(path, json=body).raise_for_status().json()

    def find(self, kind, **filters):
        return self.post(f"{kind}/filter", **filters)

    def of_flow_run(self, kind, flow_run):
        if kind == "logs":
            return self.find(kind, logs={"flow_run_id": {"any_": [flow_run]}})
        return self.find(kind, flow_runs={"id": {"any_": [flow_run]}})

    def events(self, folder):
        """The names of cstg's events about one run folder."""
        found = self.find("events", filter={"event": {"prefix": ["cstg."]}})["events"]
        return sorted(event["event"] for event in found if event["payload"]["folder"] == str(folder))


@dataclass
class Postgres:
    """A database whose user may do anything, so that only cstg keeps a query from writing."""

    address: str
    password = "tangerine-Zq7"

    @property
    def url(self):
        return f"postgresql://owner:{self.password}@{self.address}/postgres"

    @property
    def engine(self):
        from sqlalchemy import NullPool, create_engine

        return create_engine(self.url.replace("://", "+psycopg://"), poolclass=NullPool)


@pytest.fixture(autouse=True)
def _no_tracking_server(monkeypatch):
    """`mlflow.set_tracking_uri` in any earlier test leaves this behind."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def kit():
    return Kit


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory but for table.csv."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    Kit.table().to_csv("table.csv", index=False)
    return folder


@pytest.fixture
def shell(here):
    shell = Shell(here)
    yield shell
    shell.close()


@pytest.fixture(scope="module")
def module_shell(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("module"))
    yield shell
    shell.close()


@pytest.fixture
def command(here, capfd, monkeypatch):
    """The command line in this process, for commands that start no server: it saves the imports."""
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr("logging.lastResort", None)
    monkeypatch.setattr("logging.raiseExceptions", True)

    def run(*arguments):
        capfd.readouterr()
        code = entry.run(list(map(str, arguments)))
        return Finished(code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The quick audit of the usual table, stored. Not to be changed."""
    folder = tmp_path_factory.mktemp("reference")
    Kit.table().to_csv(folder / "table.csv", index=False)
    return cstg.audit(folder / "table.csv", out=folder / "run", **QUICK)


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """A team's Prefect server."""
    folder = tmp_path_factory.mktemp("prefect")
    token = os.environ["PREFECT_API_AUTH_STRING"]
    with Child("Prefect", "cstg.cli.prefect_child", [str(folder), "0"], {TOKEN_VARIABLE: token}) as child:
        port = child.hear()
        child.release()
        child.hear()
        yield Api(f"http://127.0.0.1:{port}/api", token, child._process.pid, folder)


@pytest.fixture(scope="session")
def empty_mlflow(tmp_path_factory):
    from cstg.store.tracking import server

    home = tmp_path_factory.mktemp("mlflow")
    server.connect(server.tracking_uri(home))
    return home / "mlflow.db"


@pytest.fixture
def home(here, empty_mlflow):
    """The home of `here`, with MLflow's tables in it already: they take seconds to make."""
    (here / ".cstg").mkdir()
    shutil.copy(empty_mlflow, here / ".cstg")
    return here / ".cstg"


@pytest.fixture
def flow_command(command, api, home):
    """The command line in this process, with its flows on the team's Prefect server."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    def run(*arguments, **environment):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in ({"PREFECT_API_URL": api.url} | environment).items():
                patch.setenv(name, value)
            with temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}):
                return command(*arguments)

    return run


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """An S3-compatible server, as the environment that leads to it and to no other."""
    shell = Shell(tmp_path_factory.mktemp("s3"))
    server = shell.start(sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", 0)
    try:
        endpoint = Kit.until(lambda: re.search(r"(http://127\.0\.0\.1:\d+)\s", server.err.read_text()))[1]
        yield {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
    finally:
        shell.close()


@pytest.fixture
def bucket(s3, monkeypatch):
    """The URL of an empty bucket, which this process and those that it starts can reach."""
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    name = f"test-{uuid4().hex[:12]}"
    httpx.put(f"{s3['AWS_ENDPOINT_URL']}/{name}", timeout=60, trust_env=False).raise_for_status()
    return f"s3://{name}"


@pytest.fixture(scope="session")
def postgres():
    """A PostgreSQL server that asks for a password. The test skips if it is not installed."""
    places = [*sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"]]
    program = shutil.which("postgres", path=os.pathsep.join(places))
    if program is None:
        pytest.skip("PostgreSQL's server is not installed")
    programs, port = Path(program).resolve().parent, Kit.free_port()
    # It refuses to run as root, and another user cannot enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.geteuid())
        Path(folder, "password").write_text(Postgres.password)
        Path(folder, "password").chmod(0o644)
        setup = ["-D", "data", "-U", "owner", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"]
        subprocess.run(
            [programs / "initdb", *setup, "--no-locale", "--no-sync"], cwd=folder, user=user, check=True
        )
        listen = ["-h", "127.0.0.1", "-p", str(port)]
        command = [programs / "postgres", "-D", "data", *listen, "-k", "", "-F"]
        with subprocess.Popen(command, cwd=folder, user=user, stderr=subprocess.DEVNULL) as server:
            try:
                Kit.until(lambda: subprocess.run([programs / "pg_isready", "-q", *listen]).returncode == 0)
                yield Postgres(f"127.0.0.1:{port}")
            finally:
                server.send_signal(signal.SIGINT)


@pytest.fixture
def dead_address():
    """A port that this test holds, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(scope="session")
def logged():
    """A client for the MLflow store in a home, and its runs from the oldest."""

    def read(home):
        from mlflow import MlflowClient

        client = MlflowClient(f"sqlite:///{home}/mlflow.db")
        experiment = client.get_experiment_by_name("cstg").experiment_id
        return client, client.search_runs([experiment], order_by=["start_time ASC"])

    return read
