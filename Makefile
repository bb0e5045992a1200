VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
IS_VERSION := --version 2>/dev/null | grep -qF 'Python $(VERSION).'
BIN := .venv/bin
# Most of what is installed is never imported, so modules are compiled when they are first used.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python -m pip install --no-compile --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test

demo: .venv/installed
	$(BIN)/kohate demo --out runs/demo --overwrite

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# A .venv that another version of Python made is replaced.
.venv/python-$(VERSION):
	@$(PYTHON) $(IS_VERSION) || { \
		echo "kohate needs Python $(VERSION), and '$(PYTHON)' is missing or is another version." >&2; \
		echo "Install it, as with 'uv python install $(VERSION)', or run 'make PYTHON=/path/to/python$(VERSION)'." >&2; \
		exit 1; }
	$(BIN)/python $(IS_VERSION) || $(PYTHON) -m venv --clear --without-pip .venv
	$(BIN)/python -m ensurepip >/dev/null
	touch $@

.venv/installed: pyproject.toml constraints.txt .venv/python-$(VERSION)
	$(PIP) --editable .
	touch $@

.venv/installed-for-tests: .venv/installed
	$(PIP) --editable '.[test]'
	touch $@
