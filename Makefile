PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo lint test

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/cstg demo

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/python -m compileall -q cstg flows tasks  # the tests start many processes
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -rfEs
