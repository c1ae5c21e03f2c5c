#!/bin/sh
# Runs a command in an environment whose builds need only glibc 2.28, and no libstdc++. So they run on
# RHEL 8, and leave a process free to load the libstdc++ that its HIP needs.
#
#     portable.sh COMMAND...
set -eu

scripts=$(cd "$(dirname "$0")" && pwd)
sh "$scripts/install.sh" portable
tools=$(dirname "$scripts")/target/portable
compiler=$tools/bin/x86_64-conda-linux-gnu-gcc

# A linker takes an archive from the first folder that has only that form of a library.
mkdir -p "$tools/static"
ln -sf "$("$compiler" -print-file-name=libstdc++.a)" "$tools/lib/libz.a" "$tools/lib/libzstd.a" \
    "$tools/static"
# GCC's built-in rules replace conda's, which have each file search this folder at run time.
"$compiler" -dumpspecs >"$tools/static/specs"
# shellcheck disable=SC2016 # The new script expands these.
printf '%s\n' '#!/bin/sh' 'tools=$(dirname "$0")/..' \
    'exec "$tools/bin/x86_64-conda-linux-gnu-gcc" -specs="$tools/static/specs" -L"$tools/static" "$@"' \
    >"$tools/static/gcc"
chmod +x "$tools/static/gcc"

export FFTSMITH_LINKER="$tools/static/gcc"
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER="$FFTSMITH_LINKER"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$(dirname "$tools")}/glibc-2.28"
export CC="$compiler" LLVM_SYS_221_PREFIX="$tools"
exec "$@"
