#!/bin/sh
# Installs the missing system packages of the named groups with apt. Where that cannot be done, it
# says what to install. The groups `comgr` and `frameworks` are optional. They and `portable`
# come from conda-forge.
#
#     install.sh [linker] [llvm] [python] [recording] [test-tools] [c] [mpi] [comgr] [frameworks] [portable]
set -eu

packages=
advice=

have() {
    command -v "$1" >/dev/null
}

# need 'DESCRIPTION' 'DEBIAN PACKAGES' COMMAND...: asks for the packages unless the command succeeds.
need() {
    description=$1
    names=$2
    shift 2
    if ! "$@" >/dev/null 2>&1; then
        packages="$packages $names"
        advice="$advice
  - $description (Debian: $names)"
    fi
}

# Whether the C++ compiler finds every one of these libraries.
links() {
    for library; do
        [ -e "$(c++ -print-file-name="lib$library.so")" ] || return 1
    done
}

# Whether LLVM 22 can be linked statically, looking where the build looks.
have_llvm() {
    for name in llvm-config-22 llvm-config; do
        config=${LLVM_SYS_221_PREFIX:+$LLVM_SYS_221_PREFIX/bin/}$name
        case $("$config" --version) in 22.*) ;; *) continue ;; esac
        files=$("$config" --link-static --libfiles) || return 1
        # shellcheck disable=SC2086 # The list is split on purpose.
        ls $files || return 1
        # A build under a prefix of its own brings the libraries that it needs.
        [ -n "${LLVM_SYS_221_PREFIX:-}" ] || links ffi xml2 z zstd || return 1
        return 0
    done
    return 1
}

need_linker() {
    need 'C and C++ compilers' 'g++' have c++
}

# from_conda_forge FOLDER FILE PACKAGES...: makes target/FOLDER, unless that has the file. Where it
# cannot, the tests that need it say that they were skipped.
from_conda_forge() {
    prefix=$(cd "$(dirname "$0")/.." && pwd)/target/$1
    [ ! -e "$prefix/$2" ] || return 0
    shift 2
    if ! have micromamba; then
        echo "There is no micromamba to install $1 with, so some tests will be skipped." >&2
        return
    fi
    echo "Installing $* in $prefix" >&2
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "$@" >&2 || echo 'That failed, so some tests will be skipped.' >&2
}

for group; do
    case $group in
    linker)
        need_linker
        ;;
    llvm)
        need_linker
        need "LLVM 22's static libraries, with llvm-config on PATH or under \$LLVM_SYS_221_PREFIX/bin" \
            'llvm-22-dev libpolly-22-dev libffi-dev libxml2-dev libzstd-dev zlib1g-dev' have_llvm
        ;;
    python)
        need 'Python 3.10 or later with venv, as python3' 'python3 python3-venv' \
            python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'
        ;;
    recording)
        need "ALSA's test recordings, or for the demo any WAV file as RECORDING=FILE" 'alsa-utils' \
            test -e "${RECORDING:-/usr/share/sounds/alsa/Front_Center.wav}"
        ;;
    test-tools)
        need 'Clang 22, as clang-22' 'clang-22' have clang-22
        need 'LLD 22, as ld.lld-22' 'lld-22' have ld.lld-22
        need "HIP's headers, under /usr/include/hip" 'libamdhip64-dev' \
            test -e /usr/include/hip/hip_runtime_api.h
        ;;
    c)
        need 'CMake' 'cmake' have cmake
        need 'pkg-config' 'pkg-config' have pkg-config
        need 'A Fortran compiler, as gfortran' 'gfortran' have gfortran
        need 'Valgrind' 'valgrind' have valgrind
        ;;
    mpi)
        need 'Open MPI' 'openmpi-bin libopenmpi-dev' have mpiexec.openmpi
        need 'MPICH' 'mpich libmpich-dev' have mpiexec.mpich
        ;;
    portable)
        have micromamba || {
            echo 'Portable builds need micromamba. With PROFILE=host, make builds for this system.' >&2
            exit 1
        }
        from_conda_forge portable bin/llvm-config llvmdev=22 libffi libxml2-devel zlib zstd-static \
            gxx_linux-64 sysroot_linux-64=2.28
        [ -e "$prefix/bin/llvm-config" ]
        ;;
    comgr)
        # Debian's comgr is too old for the code objects.
        [ -n "${FFTSMITH_TEST_COMGR:-}" ] || from_conda_forge comgr lib/libamd_comgr.so 'rocm-comgr>=6.3'
        ;;
    frameworks)
        # PyPI has no build of PyTorch for Linux without CUDA.
        from_conda_forge frameworks bin/pytest pytorch-cpu=2.12 python=3.11 pip pytest scipy
        [ ! -e "$prefix/bin/pip" ] || "$prefix/bin/python" -m pip install --quiet --no-compile \
            'jax==0.10.*' expecttest hypothesis matplotlib
        ;;
    *)
        echo "install.sh: there is no group '$group'" >&2
        exit 2
        ;;
    esac
done

if ! have cargo; then
    echo 'Rust is missing. Install it from https://rustup.rs and try again.' >&2
    exit 1
fi
[ -n "$packages" ] || exit 0

give_up() {
    echo "$1 Install these and try again:$advice" >&2
    exit 1
}

have apt-get || give_up 'This system has no apt-get.'
sudo=
if [ "$(id -u)" -ne 0 ]; then
    have sudo || give_up 'Installing packages needs root, and there is no sudo.'
    sudo=sudo
fi

echo "Installing$packages" >&2
# One unreachable source fails the update, though the others may have all that is needed.
$sudo apt-get update || true
# shellcheck disable=SC2086 # The list is split on purpose.
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $packages ||
    give_up 'apt-get failed. If your release lacks LLVM 22, https://apt.llvm.org has it.'
