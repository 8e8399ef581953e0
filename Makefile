PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow servers test-servers lint lock accuracy bench

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/plantcast demo

# Every command that a test starts would otherwise compile the source where PYTHONDONTWRITEBYTECODE is set.
test: install
	$(BIN)/python -m compileall -q components flows
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder --ignore tests/servers -m 'not slow'

# Those that train through whole commands, kill and resume them, or wait for a cron's minute.
test-slow: install
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile --ignore tests/servers -m slow

# Programs that no Python package has. A PostgreSQL from Debian is used if it is there.
.servers/bin/weed:
	@command -v micromamba >/dev/null || { echo "Install micromamba first: it fetches SeaweedFS and PostgreSQL."; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/.servers" --override-channels --channel conda-forge \
		seaweedfs=4.18 docker-compose $(if $(wildcard /usr/lib/postgresql/*/bin/initdb),,postgresql)

SERVERS ?= .plantcast-servers

servers: install .servers/bin/weed
	@$(BIN)/python infra/servers.py "$(SERVERS)"

test-servers: install .servers/bin/weed
	tests/servers/run.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

CASES ?= ../shared/benchmark/cases

accuracy: install
	$(BIN)/python tests/benchmarks/accuracy.py $(CASES) $(OPTIONS)
	$(BIN)/python tests/benchmarks/soft_sensors.py $(CASES)

# The peers are never dependencies, so they get an environment of their own.
.venv-peers/installed: tests/benchmarks/peers.lock
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

bench: install .venv-peers/installed
	@$(BIN)/python tests/benchmarks/speed.py --cases $(CASES) $(if $(ONLY),--only $(ONLY))

# Pins what .venv holds. A local tag such as +cpu is on no public index.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock
