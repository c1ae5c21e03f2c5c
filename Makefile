# Each goal first installs the system packages that it lacks.

RECORDING ?= /usr/share/sounds/alsa/Front_Center.wav

.PHONY: demo test sweep

# Finds a noisy excerpt in a recording, on the best device.
demo:
	@sh scripts/install.sh llvm recording
	cargo run --release --example find_excerpt -- "$(RECORDING)"

# Runs the tests of every crate. None needs a GPU.
test:
	@sh scripts/install.sh llvm recording test-tools
	cargo test --workspace --no-fail-fast

# Checks the kernels of every length, of which `make test` takes a sample.
sweep:
	@sh scripts/install.sh linker
	FFTSMITH_SWEEP=all cargo test --release -p fftsmith-codegen sweep
