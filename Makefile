# Every target sets up what it needs in .venv. R goes in your user data folder: see docs/r.md.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test validate check benchmarks r

demo: r  ## our scores beside R's, on the paper's 20 items
	$(BIN)/pyirtbridge compare --example

test: r  ## the tests, on reduced samples
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

validate: r  ## the tests, at full size
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --full

check: .venv/installed  ## style and types; the seed is fixed because mypy's inferences vary with hash order
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PYTHONHASHSEED=0 $(BIN)/mypy

benchmarks: r  ## the tables of docs/benchmarks.md
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/python -m benchmarks

r: .venv/installed
	$(BIN)/pyirtbridge r setup --reticulate

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
