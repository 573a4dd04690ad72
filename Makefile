# Every target sets up what it needs in .venv. R goes in your user data folder: see docs/r.md.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test validate check benchmarks scoreboard scoreboard-direct r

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

PEERS := PYTHONPATH=.scoreboard/python NODE_PATH=$(CURDIR)/.scoreboard/node/node_modules

scoreboard: r .scoreboard/installed  ## the table of docs/scoreboard.md; PROGRAMS="girth TAM" runs only those
	$(PEERS) $(BIN)/python -m scoreboard $(PROGRAMS)

scoreboard-direct: r .scoreboard/installed  ## its faults, from direct calls of the programs
	$(PEERS) $(BIN)/python -m scoreboard.direct $(PROGRAMS)

# The other programs stay apart from .venv and from our R. This needs npm and micromamba.
.scoreboard/installed: scoreboard/requirements.txt scoreboard/package.json | .venv/installed
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target .scoreboard/python -r scoreboard/requirements.txt
	mkdir -p .scoreboard/node && cp scoreboard/package.json .scoreboard/node
	npm install --prefix .scoreboard/node --ignore-scripts --no-audit --no-fund --loglevel=error
	micromamba create --yes --quiet --prefix $(CURDIR)/.scoreboard/r --channel conda-forge r-rpf=1.0.15
	touch $@

r: .venv/installed
	$(BIN)/pyirtbridge r setup --reticulate

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
