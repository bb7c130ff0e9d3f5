# Each target first creates .venv, with ROS from wheels. In a ROS workspace use colcon instead.
PYTHON := $(file < .python-version)
BIN := .venv/bin
UV := .uv/bin/uv
LOCK := requirements/lock.txt
# The wheels must not meet a sourced ROS, whose paths are in these variables.
unexport PYTHONPATH AMENT_PREFIX_PATH CMAKE_PREFIX_PATH LD_LIBRARY_PATH
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
# uv compiles no bytecode, and without a cache each import of torch takes several times as long.
unexport PYTHONDONTWRITEBYTECODE

INSTALL := $(UV) pip install --python .venv --constraints $(LOCK) --build-constraints $(LOCK)
# An editable build writes the messages into larp_ros/, so a cached build cannot replace it.
INSTALL_PACKAGE := $(INSTALL) --reinstall-package larp_ros
PACKAGE_INPUTS := .venv/pyvenv.cfg pyproject.toml setup.py CMakeLists.txt \
  $(wildcard requirements/* action/* msg/* launch/*.py scripts/*)

.PHONY: demo test bench lint install lock

demo: .venv/runtime-installed
	$(BIN)/larp run pendulum --episodes 1 --set sim.seed=3 --gif runs/demo.gif

test: install
	$(BIN)/pytest -n 2 --dist loadgroup

bench: install
	$(INSTALL) --group bench
	$(BIN)/python -m bench.speed

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

lock: | $(UV)
	$(UV) pip compile --quiet --upgrade --python $(PYTHON) pyproject.toml --all-extras \
	  --group build --group pusht --group suite --group bench --no-annotate \
	  --custom-compile-command "make lock" --output-file $(LOCK)

.venv/runtime-installed: $(PACKAGE_INPUTS)
	$(INSTALL_PACKAGE) --excludes requirements/training.txt --editable ".[ros]"
	touch $@

.venv/installed: $(PACKAGE_INPUTS)
	$(INSTALL_PACKAGE) --group pusht --group suite \
	  --editable ".[ros,dev,baselines,pusht,suite,cluster,view]"
	touch .venv/runtime-installed $@

# uv finds the interpreter on this machine, or else downloads it.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --clear --python $(PYTHON) .venv
	tools/system-packages --python $(BIN)/python

# Outside the checkout, so that pyenv's python3 does not depend on .python-version.
$(UV):
	cd / && "$(CURDIR)/tools/system-packages" --python python3 && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --constraint $(LOCK) uv
