PYTHON ?= python3
BIN := .venv/bin
# Servers that scripts/ install go here, behind any that the system has.
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test lint bytecode browser release-check faults bench bench-web bench-answers schemas

demo: .venv/run
	@$(BIN)/rating-worker demo $(ARGS)

test: lint bytecode
	scripts/need redis-server postgresql
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would compile the sources anew.
bytecode: .venv/dev
	$(BIN)/python -m compileall -q worker schemas

browser: .venv/dev
	scripts/need redis-server chromium firefox nginx
	$(BIN)/pytest -m browser $(ARGS)

release-check: .venv/dev
	scripts/need redis-server postgresql redis-6 node promtool systemd-analyze docker-compose
	$(BIN)/pytest -m slow $(ARGS)

faults: bytecode
	scripts/need redis-server redis-8 valkey postgresql
	$(BIN)/python -m tests.faults.long_run $(ARGS)

bench-web: .venv/dev
	scripts/need redis-server wrk
	$(BIN)/python -m tests.benchmarks.web $(ARGS)

bench-answers: .venv/dev
	scripts/need redis-server
	$(BIN)/python -m tests.benchmarks.answers $(ARGS)

bench: .venv/dev
	scripts/need redis-server postgresql
	$(BIN)/python -m tests.benchmarks.run $(ARGS)

schemas: .venv/dev
	$(BIN)/python schemas/generate.py

.venv/run: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[demo,pgn,web]'
	touch $@

.venv/dev: .venv/run
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
