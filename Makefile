PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := -m pip install --quiet --quiet --no-compile
INSTALL := $(BIN)/python $(PIP_INSTALL) --constraint constraints.txt
# pip would compile on one core, and the packages' own tests too. Like pip, this passes over a faulty file.
COMPILE = $(1)/bin/python -m compileall -qq -j 0 -x 'site-packages/(plotly|.+/tests)/' $(1)/lib || true
# By xdist's own order, the files with a few long tests would come last.
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
# Optional arguments, such as: make bench ARGS="--bench Gemm"
ARGS ?=

.PHONY: bench test test-all test-long test-sycl lint lint-workflows site gpu-check bytecode

bench: bytecode
	@test -z "$$(git status --porcelain -- kernels)" || \
	  echo "warning: kernels/ has uncommitted changes. This measures HEAD; 'kernelwatch run' times the working tree." >&2
	$(BIN)/asv run HEAD $(ARGS)

site: .venv/base.stamp
	$(BIN)/asv publish

test: .venv/dev.stamp bytecode
	$(PYTEST) -m "not slow and not sycl" $(ARGS)

# Without bytecode, the interpreters that these tests start would compile the same files again and again.
# pytest's status 5 means that ARGS selected none of these.
test-all: test .venv/libraries.stamp
	PYTHONDONTWRITEBYTECODE= $(PYTEST) -m "slow and not long and not sycl" $(ARGS) || [ $$? = 5 ]

test-long: .venv/dev.stamp .venv/libraries.stamp
	$(PYTEST) -m long $(ARGS)

# Installs two environments of about 3 GB each under .asv/env.
test-sycl: .venv/dev.stamp
	$(BIN)/python -m pytest -m sycl tests/sycl $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# actionlint is a Go program, which must be on the path.
lint-workflows: .venv/dev.stamp
	actionlint
	$(BIN)/zizmor --offline --quiet .github

# A Python that already has CuPy is used as it is, so no network is needed. A rehearsal needs no CuPy.
gpu-check:
	@python="$(PYTHON)"; \
	"$$python" -B -c "import $(if $(findstring --rehearse,$(ARGS)),pyopencl,cupy)" 2>/dev/null || \
	  { $(MAKE) .venv/$(if $(findstring --rehearse,$(ARGS)),base,cuda).stamp && python=$(BIN)/python; } && \
	PYTHONPATH="hooks$${PYTHONPATH:+:$$PYTHONPATH}" exec "$$python" -B -m scripts.gpu_check $(ARGS)

# Under PYTHONDONTWRITEBYTECODE, each of the many interpreters that a run starts would compile these again.
bytecode: .venv/base.stamp
	@$(BIN)/python -m compileall -qq -j 0 hooks kernels benchmarks || true

.venv/base.stamp: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@$(call COMPILE,.venv)
	@touch $@

.venv/dev.stamp: .venv/base.stamp
	$(INSTALL) --editable ".[dev]"
	@$(call COMPILE,.venv)
	@touch $@

.venv/libraries.stamp: examples/requirements.txt | .venv/base.stamp
	$(PYTHON) -m venv .venv/libraries
	.venv/libraries/bin/python $(PIP_INSTALL) --requirement $<
	@$(call COMPILE,.venv/libraries)
	@touch $@

.venv/cuda.stamp: .venv/base.stamp
	@major=$$($(BIN)/python -m kernelwatch.measuring.hardware.nvidia) && \
	  $(INSTALL) --editable ".[cuda$$major,gt4py]" $$([ $$major = 12 ] || echo nvidia-cuda-sanitizer-api)
	@$(call COMPILE,.venv)
	@touch $@
