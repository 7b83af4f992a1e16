PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/installed
	$(BIN)/polyrec demo $(FLAGS)

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/check-source.sh
	$(BIN)/pytest -q tests/networks
	$(BIN)/pytest -q -n 2 --dist loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	scripts/install.sh $(BIN)/python -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	scripts/install.sh $(BIN)/python -e ".[dev]"
	touch $@ .venv/installed
