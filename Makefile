PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/installed
	$(BIN)/polyrec demo $(FLAGS)

# Kernels are compiled once, with bounds checks, so that any test fails on an index out of range.
test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/check-source.sh
	$(BIN)/pytest -q tests/networks
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n 2 --dist loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	scripts/install.sh $(BIN)/python -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	scripts/install.sh $(BIN)/python -e ".[dev]"
	touch $@ .venv/installed
