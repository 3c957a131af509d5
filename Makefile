PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,lint,docs
BIN := $(VENV)/bin
READY := $(VENV)/.installed-$(EXTRAS)
# `demo` and `lab` need no extra, so they install none.
BARE := $(VENV)/.installed
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: install demo lab test test-local-model lint notebooks docs pins

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$(EXTRAS)]"
	touch $@ $(BARE)

# Compiling every module in advance would take longer than the rest of the installation.
$(BARE): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e .
	touch $@

demo: $(BARE)
	$(BIN)/workbench run causal_discovery

lab: $(BARE)
	$(BIN)/workbench lab

# A notebook's cells share one kernel, so each file stays on one worker.
test: $(READY)
	$(BIN)/python -m pytest --nbval -n 2 --dist loadfile

test-local-model: $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[embeddings]"
	WORKBENCH_LOCAL_MODEL=1 $(BIN)/python -m pytest -s tests/llm/test_local_model.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(READY)
	$(BIN)/python -m workbench.reports.refresh notebooks/*.ipynb

docs: $(READY)
	$(BIN)/mkdocs build --strict

# Keeps the pins that still fit pyproject.toml. Add UPGRADE=--upgrade to take the newest.
pins:
	uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11.0 \
		--no-annotate --no-header --output-file constraints.txt $(UPGRADE)
