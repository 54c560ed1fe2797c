PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test test-cluster test-install lint

demo: .venv/installed
	$(BIN)/hsri-eval demo

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -m "not cluster and not install"

test-cluster: .venv/installed-dev
	$(BIN)/pytest -m cluster

test-install: .venv/installed-dev
	$(BIN)/pytest -m install

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch .venv/installed $@
