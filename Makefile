PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.DEFAULT_GOAL := help
.PHONY: help install train-tal train-fxs test-models test lint format

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14
	@echo
	@echo 'Training takes STUDY=folder (simulated by default), PRESET=name and ARGS="--model.lr=0.001".'

install: $(VENV)/.installed ## Create .venv with the tested versions and every extra

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[all]'
	touch $@

# Through the environment, so that spaces and quotes in a path stay as typed.
export STUDY PRESET
TRAIN = $(BIN)/dyadscope train-$(1) --data.study "$${STUDY:-simulated/$(1)}" --preset "$${PRESET:-default}" $(ARGS)

train-tal: install $(if $(STUDY),,simulated/tal) ## Train, test and report the behaviour localizer
	$(call TRAIN,tal)

train-fxs: install $(if $(STUDY),,simulated/fxs) ## Train, test and report the gaze classifier
	$(call TRAIN,fxs)

simulated/%: | install
	$(BIN)/dyadscope simulate $* $@

test-models: install ## Fetch the pretrained weights that the tests run, into .models
	$(BIN)/python scripts/fetch_test_models.py .models

test: test-models ## Run the tests; DYADSCOPE_REFERENCE=folder adds those on real data
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install ## Run the linter, the type checker and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: install ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
