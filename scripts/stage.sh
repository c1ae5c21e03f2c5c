#!/bin/sh
# Installs the command, the C interface and the drop-in libraries from a folder that Cargo has built.
#
#     stage.sh BUILT PREFIX
set -eu

built=$1
prefix=$2
root=$(dirname "$0")/..
version=$("$built/fftsmith" --version | cut -d ' ' -f 2)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

install -D "$built/fftsmith" "$prefix/bin/fftsmith"
install -D "$built/libfftsmith_c.so" "$prefix/lib/libfftsmith.so"
install -D -m 644 -t "$prefix/include" "$root/c/include/fftsmith.h" "$root/c/include/fftsmith.f90"
for file in pkgconfig/fftsmith.pc cmake/fftsmith/fftsmith-config.cmake \
    cmake/fftsmith/fftsmith-config-version.cmake; do
    sed "s/@VERSION@/$version/" "$root/c/packaging/${file##*/}.in" >"$scratch/text"
    install -D -m 644 "$scratch/text" "$prefix/lib/$file"
done

# drop_in NAME PATTERN SYMBOL-VERSION [OPTION...]: links a library that exports what fits the pattern.
drop_in() {
    name=$1
    echo "$3 { global: $2; local: *; };" >"$scratch/symbols"
    shift 3
    # shellcheck disable=SC2016 # $ORIGIN is the loader's.
    "${FFTSMITH_LINKER:-cc}" -shared -s -o "$scratch/$name" "$@" \
        -Wl,-soname,"$name",--version-script="$scratch/symbols",--gc-sections,-z,defs,-z,nodelete \
        -Wl,--whole-archive "$built/libfftsmith_dropins.a" -Wl,--no-whole-archive \
        -Wl,--disable-new-dtags,-rpath,'$ORIGIN/..' -L"$prefix/lib" -lfftsmith -lpthread -ldl
    install -D "$scratch/$name" "$prefix/lib/fftsmith/$name"
    ln -sf "$name" "$prefix/lib/fftsmith/${name%.*}"
}

drop_in librocfft.so.0 'rocfft_*' ''
drop_in libhipfft.so.0 'hipfft*' ''
# Programs ask for cuFFT's symbols by the version that is its name.
drop_in libcufft.so.11 'cufft*' libcufft.so.11 \
    -Wl,--defsym=cufftGetVersion=elevenGetVersion,--defsym=cufftGetProperty=elevenGetProperty
drop_in libcufft.so.12 'cufft*' libcufft.so.12
