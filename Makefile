# Each target installs what it needs, into .tools/, .venv/ and .windows/, and from the system's packages.
PYTHON ?= $(if $(shell command -v python3.11),python3.11,python3)
UV := .tools/bin/uv
BIN := .venv/bin
# The source as it is installed: one package of links to the top-level folders' files.
PACKAGE := build/__editable__.sketchgaze-*

.PHONY: demo docs test test-windows lint benchmark environment

demo: environment
	@sh scripts/system-packages.sh demo
	@if [ -z "$$DISPLAY" ] && [ "$$(uname)" = Linux ]; then \
		xvfb-run -a -s '-screen 0 1280x1024x24' $(BIN)/sketchgaze demo --out demo; \
	else $(BIN)/sketchgaze demo --out demo; fi

test: lint
	@sh scripts/system-packages.sh test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-windows: $(UV)
	@sh scripts/system-packages.sh test-windows
	bash scripts/test-windows.sh

lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd $(PACKAGE) && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache
	cd $(PACKAGE) && ../../$(BIN)/lint-imports --no-cache --no-logo ../../pyproject.toml

docs: environment
	$(BIN)/python scripts/reference.py

benchmark: environment
	$(BIN)/python -m benchmarks.commands

environment: $(UV)
	$(UV) sync --quiet --locked --all-extras --compile-bytecode --reinstall-package sketchgaze --python $(PYTHON)
	@$(BIN)/python -m compileall -q $(PACKAGE)  # uv compiles only what it copies.

$(UV):
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/system-packages.sh venv
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
