PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench soak setup

# Killing the drifting run gives status 1. At a terminal, that is the demo going to plan.
demo: setup
	@$(BIN)/cachewatch demo || { test $$? = 1 && test -t 1; }

test: setup .venv/dev
	$(BIN)/python -m tests.support.components
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup .venv/dev .venv/peer .venv/frameworks
	$(BIN)/python -m tests.benchmarks.run_all

soak: setup .venv/dev
	$(BIN)/python -m tests.benchmarks.soak
	$(BIN)/python -m tests.benchmarks.soak_invariants

setup: .venv/installed
	@$(BIN)/python -m agent_core.browser.install

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("cachewatch needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	@touch $@

# browser-use pins older SDKs, so it gets an environment of its own.
.venv/peer:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q browser-use==0.13.14

.venv/frameworks:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q 'pydantic-ai-slim[anthropic,openai]==2.82.0' openai-agents==0.28.0 \
		langgraph==1.3.6 langchain==1.7.1 langchain-anthropic==1.9.3 langchain-openai==1.8.11

.venv/dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@
