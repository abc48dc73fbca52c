PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest

.PHONY: setup demo docs benchmark gpu-check lint test test-lowest

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/cstg demo

docs: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[docs]'
	$(BIN)/python docs/write_reference.py
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/manual
	@echo "Open build/manual/index.html"

benchmark: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
	$(BIN)/python benchmarks/rivals.py

gpu-check: setup
	@$(BIN)/python benchmarks/gpu.py

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/python -m compileall -q cstg flows tasks  # the tests start many processes
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -rfEs

# The oldest release of each dependency that pyproject.toml allows, and the tests that use those libraries most.
$(LOWEST)/installed: pyproject.toml | setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --output-file $(LOWEST)/versions.txt \
		--extra=adat --extra=anndata --extra=dask --extra=postgres --extra=r --extra=readstat --extra=s3 pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST) --requirement $(LOWEST)/versions.txt --editable . \
		hypothesis 'moto[s3]' pytest xlwt
	touch $@

test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -rfEs -k 'not four_audits and not wide_table' \
		tests/data/test_formats.py tests/data/test_labels.py tests/data/test_r_and_adat.py tests/data/test_saved_ways.py \
		tests/model/test_trainer.py tests/report/test_plots.py \
		tests/ops/test_dask.py tests/ops/test_downloads.py tests/ops/test_flow.py tests/ops/test_logged_model.py
