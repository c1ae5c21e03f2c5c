# Each goal first installs the system packages that it lacks.

RECORDING ?= /usr/share/sounds/alsa/Front_Center.wav

TARGET := $(or $(CARGO_TARGET_DIR),target)
VENV := $(TARGET)/venv
# Quoted, since the path of the checkout may have spaces.
PYTHON := "$(abspath $(VENV))/bin/python"
FRAMEWORKS := "$(CURDIR)/target/frameworks/bin/python"

PREFIX ?= /usr/local
# `release` runs on any Linux with glibc 2.28. `host` is built with this system's tools, for this
# system. `dev` is too, builds sooner, and gives a slower compiler.
PROFILE ?= release
CARGO_PROFILE := $(if $(filter dev,$(PROFILE)),dev,release)
IS_PORTABLE := $(filter release,$(PROFILE))
BUILD := $(if $(IS_PORTABLE),sh "$(CURDIR)/scripts/portable.sh")
BUILT := $(TARGET)$(if $(IS_PORTABLE),/glibc-2.28)/$(if $(filter dev,$(PROFILE)),debug,release)

.PHONY: demo test test-rust test-python test-c test-frameworks test-torch test-scipy lint-python extension install wheel test-wheel test-package sweep snapshots fuzz

# Finds a noisy excerpt in a recording, on the best device.
demo:
	@sh scripts/install.sh llvm recording
	cargo run --release --example find_excerpt -- "$(RECORDING)"

# Runs the tests of every crate and of the Python package. None needs a GPU.
test:
	@$(MAKE) --no-print-directory --keep-going test-rust test-python test-c test-frameworks

test-rust:
	@sh scripts/install.sh llvm recording test-tools comgr mpi
	cargo test --workspace --no-fail-fast

test-python: extension $(VENV)/ready
	@sh scripts/install.sh mpi
	cd python && FFTSMITH_HIP_LIBRARY="$(abspath $(TARGET))/debug/deps/libhip_sim.so" $(PYTHON) -m pytest -q

# Tests the C interface and the drop-in libraries as they are installed.
test-c: extension $(VENV)/ready
	@sh scripts/install.sh c mpi
	cargo build --workspace --lib --bins --tests
	sh scripts/stage.sh "$(TARGET)/debug" "$(TARGET)/installed"
	cd c && FFTSMITH_TEST_PREFIX="$(abspath $(TARGET))/installed" \
		FFTSMITH_HIP_LIBRARY="$(abspath $(TARGET))/debug/deps/libhip_sim.so" $(PYTHON) -m pytest -q -rs

# Runs the tests that need PyTorch or JAX, on their builds for the CPU.
test-frameworks: extension
	@sh scripts/install.sh frameworks
	cd python && if [ -e $(FRAMEWORKS) ]; then \
		$(FRAMEWORKS) -m pytest -q tests/test_jax.py tests/test_libraries.py tests/test_torch*.py; \
	else echo "The tests of PyTorch and JAX were skipped."; fi

# Runs PyTorch's own sample inputs for its transforms through the backend for `torch.compile`.
test-torch: extension
	@sh scripts/install.sh frameworks
	PYTHONPATH=python $(FRAMEWORKS) python/tests/torch_suite.py

# Runs SciPy's own tests on fftsmith, which compiles thousands of kernels.
test-scipy: extension $(VENV)/ready
	PYTHONPATH=python $(PYTHON) python/tests/scipy_suite.py
	PYTHONPATH=python $(PYTHON) python/tests/scipy_signal_suite.py

lint-python: $(VENV)/ready
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	cd python && $(PYTHON) -m mypy
	$(PYTHON) -m mypy --strict c/bindings.py

# Puts a dev build of the extension module beside the package, for PYTHONPATH=python. With
# `--tests` the dependencies have the features that `cargo test` gives them, and are built once.
extension:
	@sh scripts/install.sh llvm test-tools
	cargo build --workspace --lib --tests
	install "$(TARGET)/debug/libfftsmith_native.so" python/fftsmith/_native.abi3.so

# Installs the command, the C interface and the drop-in libraries under PREFIX.
install:
	$(if $(IS_PORTABLE),,@sh scripts/install.sh llvm)
	$(BUILD) cargo build --profile $(CARGO_PROFILE) -p fftsmith -p fftsmith-c -p fftsmith-dropins
	$(BUILD) sh scripts/stage.sh "$(BUILT)" "$(DESTDIR)$(PREFIX)"

# Builds the wheel in target/wheels.
wheel: $(VENV)/ready
	$(if $(IS_PORTABLE),,@sh scripts/install.sh llvm)
	$(PYTHON) -m pip install --quiet 'maturin[patchelf]>=1.9,<2'
	rm -f "$(TARGET)"/wheels/fftsmith-*.whl
	cd python && PATH="$(abspath $(VENV))/bin:$$PATH" $(BUILD) maturin build --profile $(CARGO_PROFILE) \
		--out "$(abspath $(TARGET))/wheels" $(if $(IS_PORTABLE),--compatibility manylinux_2_28)

# Installs the wheel in a new environment outside the checkout, and runs the README's example.
test-wheel: wheel
	sh scripts/test-wheel.sh "$(TARGET)"/wheels/fftsmith-*.whl

# Uses the packaged crates and a git URL from outside the checkout, as a new user would.
test-package:
	@sh scripts/install.sh llvm
	sh scripts/test-package.sh

# Checks the kernels of every length, of which `make test` takes a sample.
sweep:
	@sh scripts/install.sh llvm
	FFTSMITH_SWEEP=all cargo test --release -p fftsmith-codegen sweep

# Writes the snapshots of the compiler's plans again, for `git diff` to show what has changed.
snapshots:
	@sh scripts/install.sh llvm
	FFTSMITH_SNAPSHOTS=write cargo test --workspace --test snapshots

# Runs each fuzz target for FUZZ_SECONDS.
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= arrays cache packs plans
fuzz:
	@sh scripts/install.sh llvm
	sh fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

$(VENV)/ready: python/requirements.txt
	@sh scripts/install.sh python
	python3 -m venv "$(VENV)"
	$(PYTHON) -m pip install --quiet --no-compile --requirement $<
	touch "$@"
