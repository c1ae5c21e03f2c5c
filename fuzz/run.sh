#!/bin/sh
# Usage: run.sh SECONDS TARGET...
# Builds the fuzzer, and runs each target for that long. It stops at the first finding.
set -eu
cd "$(dirname "$0")/.."
seconds=$1
shift

RUSTC_WORKSPACE_WRAPPER="$PWD/fuzz/instrument.sh" cargo build -p fftsmith-fuzz --features engine
fuzzer="${CARGO_TARGET_DIR:-target}/debug/fftsmith-fuzz"
corpus="${CARGO_TARGET_DIR:-target}/fuzz"
FUZZ_SEEDS="$corpus" "$fuzzer"
for target; do
    FUZZ_TARGET=$target "$fuzzer" "$corpus/$target" -max_total_time="$seconds" -max_len=65536 \
        -timeout=60 -rss_limit_mb=2048 -artifact_prefix="$corpus/$target-" -print_final_stats=1
done
