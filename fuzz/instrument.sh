#!/bin/sh
# Cargo's RUSTC_WORKSPACE_WRAPPER: adds libFuzzer's coverage to the crates that read input.
# Cargo keeps such builds apart from ordinary ones, and shares their dependencies.

case "$CARGO_PKG_NAME $*" in
    fftsmith-backend-* | fftsmith-runtime*) exec "$@" -C opt-level=0 ;;
    # Macros and build scripts, which are not optimized, run without libFuzzer.
    *opt-level=*) ;;
    *) exec "$@" ;;
esac
exec "$@" -C passes=sancov-module \
    -C llvm-args=-sanitizer-coverage-level=3 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
    -C llvm-args=-sanitizer-coverage-pc-table \
    -C llvm-args=-sanitizer-coverage-trace-compares
