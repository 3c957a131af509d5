PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,lint
BIN := $(VENV)/bin
READY := $(VENV)/.installed-$(EXTRAS)
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: install demo lab test test-local-model lint notebooks

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$(EXTRAS)]"
	touch $@

demo: $(READY)
	$(BIN)/workbench run causal_discovery

lab: $(READY)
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
