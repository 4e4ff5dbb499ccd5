PYTHON ?= python3
CONFIG ?= configs/local.yaml
BIN := .venv/bin
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4

.PHONY: install run test test-models test-long agents test-agents lint bench pins k8s

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing into .venv; this happens once."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt \
		--editable '.[local,postgres,dev]'
	@touch $@

run: install
	@$(BIN)/hintgate run $(CONFIG)

# Each replica that a test starts would otherwise compile the source, where bytecode is not written.
test: install
	$(BIN)/python -m compileall -q serve_app gates
	$(BIN)/pytest

# Real models, Ollama, and installs from a wheel and from git.
test-models: install
	$(BIN)/pytest -m models

# Restarts, rolling changes, several nodes, autoscaling, a three-minute stream and an hour's soak.
test-long: install
	$(BIN)/pytest -m long -s

agents: .clients/installed

.clients/installed: Makefile
	npm install --prefix .clients --no-save --no-package-lock --no-audit --no-fund $(AGENTS)
	touch $@

# The real Claude Code and Codex, through the served graph to scripted vendors.
test-agents: install agents
	$(BIN)/pytest tests/agents -m agents -s --tb=short

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install .venv-litellm/installed
	$(BIN)/python -m bench.side_by_side

.venv-litellm/installed: bench/litellm-requirements.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-litellm
	$(BIN)/uv pip install --quiet --python .venv-litellm --compile-bytecode --requirement $<
	touch $@

pins: install
	$(BIN)/uv pip compile --quiet --universal --all-extras --no-annotate --no-header \
		--python-version 3.11 pyproject.toml --output-file constraints.txt

k8s: install
	$(BIN)/python -m k8s.generate
