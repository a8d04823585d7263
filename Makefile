PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Installs into the environment $(1). CI names uv in UV, since it is much faster than pip.
install = $(if $(UV),$(UV) pip install -q --python $(1),$(1)/bin/pip install -q)

.PHONY: demo test lint docs test-hosts

demo: $(VENV)/.base
	$(BIN)/kcipt-ci demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The site goes to build/site. A warning, such as for a broken link, fails the build.
docs: $(VENV)/.docs
	$(BIN)/mkdocs build

# DoWhy pins an older SciPy, so it has an environment of its own.
test-hosts: $(VENV)/.hosts $(VENV)-dowhy/.dowhy
	KCIPT_HOSTS=tigramite,pgmpy,distributed $(BIN)/pytest -q -n auto tests/hosts tests/data/test_foreign.py tests/test_docstrings.py
	KCIPT_HOSTS=dowhy $(VENV)-dowhy/bin/pytest -q -n auto tests/hosts

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(call install,$(VENV)) -e .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs: $(VENV)/.%: $(VENV)/.base
	$(call install,$(VENV)) -e ".[$*]"
	touch $@

$(VENV)/.hosts: $(VENV)/.test
	$(call install,$(VENV)) -e ".[dask,pgmpy,tigramite]" "dask[dataframe]"
	touch $@

$(VENV)-dowhy/.dowhy: pyproject.toml
	$(PYTHON) -m venv $(VENV)-dowhy
	$(call install,$(VENV)-dowhy) -e ".[dowhy,test]"
	touch $@
