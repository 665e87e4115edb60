PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.DEFAULT_GOAL := help
.PHONY: help install train-tal train-fxs sweep-tal sweep-fxs tables-tal tables-fxs test-models test bench lint format

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14
	@echo
	@echo 'Training takes STUDY=folder (simulated by default), PRESET=name and ARGS="--model.lr=0.001".'
	@echo 'Sweeps and tables take STUDY and ARGS too. WANDB=1 runs a sweep on W&B; SHORT=1 fits tables to a CPU.'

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

# `wandb sweep` ends by printing the `wandb agent` command that runs the sweep.
HOSTED = export PATH="$(abspath $(BIN)):$$PATH" DYADSCOPE_STUDY="$${STUDY:-simulated/$(1)}" WANDB_ERROR_REPORTING=false; \
	said=$$(wandb sweep experiments/sweeps/$(1).yaml 2>&1); status=$$?; echo "$$said" >&2; \
	[ $$status = 0 ] && wandb agent $(ARGS) "$${said\#\#*wandb agent }"
LOCAL = $(BIN)/dyadscope sweep experiments/sweeps/$(1).yaml --study "$${STUDY:-simulated/$(1)}" $(ARGS)
SWEEP = $(call $(if $(filter 1,$(WANDB)),HOSTED,LOCAL),$(1))
TABLES = $(BIN)/dyadscope tables $(1) --study "$${STUDY:-simulated/$(1)}" $(if $(filter-out 0,$(SHORT)),--short) $(ARGS)

sweep-tal: install $(if $(STUDY),,simulated/tal) ## Search the localizer's settings
	$(call SWEEP,tal)

sweep-fxs: install $(if $(STUDY),,simulated/fxs) ## Search the gaze classifier's settings
	$(call SWEEP,fxs)

tables-tal: install $(if $(STUDY),,simulated/tal) ## Tables 2, 3 and 4 of the localization paper, on a study
	$(call TABLES,tal)

tables-fxs: install $(if $(STUDY),,simulated/fxs) ## Table 1 of the gaze paper, on a study
	$(call TABLES,fxs)

simulated/%: | install
	$(BIN)/dyadscope simulate $* $@

test-models: install ## Fetch the pretrained weights that the tests run, into .models
	$(BIN)/python scripts/fetch_test_models.py .models

test: test-models ## Run the tests; DYADSCOPE_REFERENCE=folder adds those on real data
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

bench: test-models ## Time every command, up to ten times the papers' sizes; ARGS="--help" to choose
	$(BIN)/python benchmarks/commands.py $(ARGS)

lint: install ## Run the linter, the type checker and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: install ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
