PYTHON ?= python3
DIR ?= .
VENV := .venv
BIN := $(VENV)/bin

.PHONY: walk demo test lint

walk: $(VENV)/.product
	$(BIN)/walk "$(DIR)"

demo: $(VENV)/.product
	$(BIN)/python -m tests.demo

test: $(VENV)/.tools
	$(BIN)/pytest -q -n 4

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
