PYTHON ?= python3
DIR ?= .
VENV := .venv
BIN := $(VENV)/bin

.PHONY: walk demo demo-web picture test test-slow test-install test-agents soak bench lint

walk: $(VENV)/.product
	$(BIN)/walk "$(DIR)"

demo: $(VENV)/.product
	$(BIN)/python -m tools.demo

demo-web: $(VENV)/.product
	$(BIN)/python -m tools.demo web

picture: $(VENV)/.tools
	$(BIN)/python -m tools.picture docs/screen.svg
	$(BIN)/python -m tools.web_picture docs/web.png

test: $(VENV)/.tools
	$(BIN)/pytest -q -n 4 --dist loadgroup -rfEs -m 'not slow'

test-slow: $(VENV)/.tools
	$(BIN)/pytest -q -n 3 --dist loadgroup -rfEs -m slow

test-install: $(VENV)/.tools
	PYTHONS="$(PYTHONS)" $(BIN)/pytest -q tools/install_check.py

# Both OpenCodes install a program called opencode, so the second gets a folder of its own.
test-agents: CLIENTS := build/agent-clients
test-agents: NPM := npm install --no-package-lock --no-audit --no-fund --prefix
test-agents: $(VENV)/.tools
	$(NPM) $(CLIENTS) @anthropic-ai/claude-code@latest @openai/codex@latest @google/gemini-cli@latest opencode-ai@latest \
		@github/copilot@latest
	$(NPM) $(CLIENTS)/opencode2 @opencode/cli@latest
	tools/real_clients/run $(CLIENTS) -v -rP

soak: $(VENV)/.tools
	$(BIN)/python -m tools.soak

bench: $(VENV)/.tools
	$(BIN)/python -m tools.benchmarks $(ARGS)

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
