"""The package as users get it, in a Prefect project with a `tasks.py` and a `flows/` of its own."""

import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_package(shell, tmp_path, api, origin):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("cstg", "flows", "tasks"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        built = shell.run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
        assert built.code == 0, built.err
        [package] = tmp_path.glob("cstg-*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the source"]):
            assert shell.run(*git, *step).code == 0
        package = f"git+{source.as_uri()}"
    installed = shell.run(*PIP, "install", *OFFLINE, "--target", site, package)
    assert installed.code == 0, installed.err
    shutil.rmtree(source)
    assert not (site / "flows").exists() and not (site / "tasks").exists()
    wanted = {
        f"cstg/{file.relative_to(ROOT)}"
        for name in ("flows", "tasks")
        for file in (ROOT / name).rglob("*.py")
    }
    wanted |= {str(file.relative_to(ROOT)) for file in (ROOT / "cstg").rglob("*.py")}
    wanted |= {
        str(file.relative_to(ROOT))
        for file in (ROOT / "cstg").rglob("*")
        if file.suffix in (".c", ".cu", ".h")
    }
    assert wanted <= {str(file.relative_to(site)) for file in site.rglob("*")}

    Path("flows").mkdir()
    for own in ("tasks.py", "flows/__init__.py"):
        Path(own).write_text('raise SystemExit("the project\'s own module was imported")')
    where = shell.run(
        sys.executable, "-c", "import cstg.flows; print(cstg.flows.__file__)", PYTHONPATH=str(site)
    )
    assert where.out.startswith(str(site))
    demo = [sys.executable, "-m", "cstg", "demo", "--resamples", 12, "--penalty", 0.03, "--steps", 400]
    # Both hold the same files, so the flow need only run from one.
    direct = ["--direct"] if origin == "git" else []
    done = shell.run(*demo, *direct, PYTHONPATH=str(site), PREFECT_API_URL=api.url)
    assert done.code == 0 and "Warning:" not in done.err, done.err
    assert "site=town" in done.out and "report.html" in done.out and (direct or "cstg ui" in done.out)
