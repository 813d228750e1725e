# The work is done by the scripts in tests/lab; docs/lab.md is their manual.
BIN := .venv/bin
LAB := tests/lab
TESTS := not alone and not slow

.DEFAULT_GOAL := help
.PHONY: help bench demo demo-lab down install lint unit test test-all
.NOTPARALLEL:

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-9s %s\n", $$1, $$2}' Makefile

demo: ## Train a small model on this machine, through a local stack (needs no root)
	@examples/digits/demo.sh

demo-lab: ## Install what is missing, start the lab and deploy the gpu-dev stack (needs root or sudo)
	@$(LAB)/demo.sh

down: ## Stop the lab
	@$(LAB)/lab down

install: ## Install gpuyard into .venv, and nothing else
	@$(LAB)/install/venv.sh

lint: install ## Check style, types, imports, the use of kinds' names, and shell scripts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tests/lint/kind_names.py
	$(LAB)/shellcheck.sh

unit: install ## Run the tests that need no lab
	$(BIN)/pytest tests/unit

test: ## Install what is missing, lint, and run all but the slow tests against the lab (needs root or sudo)
	@$(LAB)/lab install --browser
	@$(MAKE) --no-print-directory lint
	$(LAB)/with-lab.sh env GOGC=400 sh -c 'pytest -n 4 --dist loadfile -m "$(TESTS)" && pytest tests/e2e/test_stopped_servers.py'

test-all: ## The same, with the slow tests and the contracts on Debian 13: run it before a release
	@$(MAKE) --no-print-directory test TESTS="not alone"
	@$(LAB)/lab down
	LAB_SYSTEM=trixie LAB_ACCOUNTING=0 $(LAB)/with-lab.sh pytest -n 3 --dist loadfile tests/e2e/test_contract.py tests/e2e/test_runs.py tests/e2e/test_podman_jobs.py \
		-k "not a_rejected_job" # that one needs accounting

bench: ## Measure speed against the lab, as docs/speed.md describes; PARTS=... chooses some
	@$(LAB)/lab install
	@$(LAB)/with-lab.sh python -m benchmarks $(PARTS)
