PYTHON ?= python3
# On two cores, a third worker uses the one that another leaves idle while its test waits for a process.
WORKERS ?= 3
BIN := .venv/bin
PACKAGES := config everdict ingest runners judges scorecards

.PHONY: demo test test-deploy test-frameworks test-platforms test-programs lint setup

demo: setup
	$(BIN)/everdict run examples/word-problems/eval.yaml

# TESTS chooses other tests, as in: make test TESTS="tests/graders -x". CI also runs those that are left out here.
TESTS ?= -m 'not (fleet or browser or slow)'
test: setup
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(TESTS)

# The agent frameworks get an environment of their own, which stands for a user's interpreter.
FRAMEWORKS ?= .venv/frameworks
test-frameworks: setup $(FRAMEWORKS)/installed
	EVERDICT_TEST_FRAMEWORKS=$(FRAMEWORKS) $(BIN)/pytest -n $(WORKERS) -m frameworks tests/frameworks

$(FRAMEWORKS)/installed: tests/frameworks/requirements.txt | .venv
	$(PYTHON) -m venv --clear $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

# PLATFORMS is a folder with MLflow, Phoenix and Jaeger in it; CONTRIBUTING.md says how to fill it.
test-platforms: setup
	EVERDICT_TEST_PLATFORMS=$(or $(PLATFORMS),$(error Give PLATFORMS=DIR)) $(BIN)/pytest -m platforms

# Needs root, the testbed and SeaweedFS; see benchmarks/deploy.py.
test-deploy: setup
	$(BIN)/python -m benchmarks.deploy

# Claude Code and Codex come from npm, and run only in a container of the testbed, against a mock of their APIs.
PROGRAMS ?= .venv/programs
test-programs: setup
	npm install --silent --ignore-scripts --prefix $(PROGRAMS) @anthropic-ai/claude-code @openai/codex
	EVERDICT_TEST_PROGRAMS=$(PROGRAMS) $(BIN)/pytest -m programs

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

# Both environments are made in this folder, and venv fails if another process creates it at the same moment.
.venv:
	mkdir -p $@

.venv/installed: pyproject.toml requirements.txt | .venv
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "everdict needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	$(BIN)/python -m compileall -q $(PACKAGES)
	touch $@
