"""The installed files: what they export, and programs that are built from them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from installed import DROP_INS, PREFIX, amd

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))


def run(*command, check=True, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def exports(library):
    lines = run("nm", "--dynamic", "--defined-only", library).stdout.splitlines()
    return {it.split()[2] for it in lines if it.split()[1] != "A"}


def test_the_header_and_the_module_are_current():
    import bindings

    for path, text in bindings.files().items():
        assert path.read_text() == text, "run c/bindings.py"


def test_the_library_exports_the_header_and_nothing_else():
    header = re.sub("//.*", "", (PREFIX / "include/fftsmith.h").read_text())
    assert exports(PREFIX / "lib/libfftsmith.so") == set(re.findall(r"(fftsmith_\w+)\(", header))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("librocfft.so.0", r"rocfft_\w+"),
        ("libhipfft.so.0", r"hipfft\w+"),
        ("libcufft.so.11", r"cufft\w+@@libcufft.so.11"),
        ("libcufft.so.12", r"cufft\w+@@libcufft.so.12"),
    ],
)
def test_a_drop_in_has_the_name_and_the_symbols_of_its_original(name, form):
    symbols = exports(DROP_INS / name)
    assert len(symbols) > 25 and all(re.fullmatch(form, it) for it in symbols)
    assert f"soname: [{name}]" in run("readelf", "--dynamic", DROP_INS / name).stdout


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror", "-DCMAKE_Fortran_FLAGS=-std=f2018 -Werror"
    run("cmake", "-S", HERE.parent / "examples", "-B", folder, *flags, CMAKE_PREFIX_PATH=PREFIX)
    run("cmake", "--build", folder)
    return folder


@pytest.mark.parametrize("device", ["cpu", "hip"])
def test_the_examples(examples, device):
    assert device == "cpu" or amd()
    assert run(examples / "pulses", FFTSMITH_DEVICE=device).stdout == "delays: 100 107 114 121\n"
    error = run(examples / "poisson", FFTSMITH_DEVICE=device).stdout.split(":")[1]
    assert float(error) < 1e-13


def test_pkg_config_builds_c(tmp_path):
    source = tmp_path / "version.c"
    source.write_text("#include <fftsmith.h>\nint main(void) { return *fftsmith_version() != 48; }")
    search = PREFIX / "lib/pkgconfig"
    flags = run("pkg-config", "--cflags", "--libs", "fftsmith", PKG_CONFIG_PATH=search).stdout
    run("sh", "-c", f'cc -std=c99 -pedantic -Werror "$0" -o "$0.out" {flags}', source)
    assert run(f"{source}.out", LD_LIBRARY_PATH=PREFIX / "lib").returncode == 0


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    """A program that was linked with another hipFFT, in which every call fails."""
    amd()
    folder = tmp_path_factory.mktemp("threads")
    names = "Plan1d", "SetStream", "ExecC2C", "Destroy"
    (folder / "other.c").write_text("".join(f"int hipfft{it}() {{ return 7; }}" for it in names))
    other, hip = folder / "libhipfft.so.0", Path(os.environ["FFTSMITH_HIP_LIBRARY"])
    run("cc", "-shared", "-fPIC", folder / "other.c", "-o", other, f"-Wl,-soname,{other.name}")
    paths = f"-Wl,--disable-new-dtags,-rpath,{folder}:{hip.parent}"
    run("cc", HERE / "threads.c", "-o", folder / "threads", other, hip, paths, "-pthread")
    return folder / "threads"


def test_exec_runs_an_unchanged_program(threads):
    assert run(threads, check=False).returncode == 1
    done = run(PREFIX / "bin/fftsmith", "exec", "--", threads)
    assert (done.stdout, done.stderr) == (
        "done\n",
        "fftsmith: plans served: 64, calls served: 64\n",
    )


def test_exec_gives_the_status_of_the_program():
    def status(*program):
        return run(PREFIX / "bin/fftsmith", "exec", "--", *program, check=False).returncode

    assert status("sh", "-c", "exit 7") == 7
    assert status("sh", "-c", "kill -TERM $PPID; exec sleep 9") == 128 + 15
    assert status("no such program") == 2


def test_threads_and_exit_are_clean_under_valgrind(threads, tmp_path):
    command = PREFIX / "bin/fftsmith", "exec", "--"
    # The first run fills the cache, since compiling under Valgrind is slow.
    run(*command, threads, FFTSMITH_CACHE_DIR=tmp_path)
    checks = "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite"
    checks += ("--show-leak-kinds=definite", f"--suppressions={HERE / 'loader.supp'}")
    done = run(*command, "valgrind", *checks, threads, FFTSMITH_CACHE_DIR=tmp_path)
    assert done.stdout == "done\n" and "ERROR SUMMARY: 0 errors" in done.stderr


ROCFFT = """
import ctypes as c, pathlib, sys
rocfft, saved = c.CDLL(sys.argv[1]), pathlib.Path(sys.argv[2])
if saved.exists():
    data = saved.read_bytes()
    assert rocfft.rocfft_cache_deserialize(data, c.c_size_t(len(data) - 1)) == 1
    assert rocfft.rocfft_cache_deserialize(data, c.c_size_t(len(data))) == 0
plan, one, bytes, size = c.c_void_p(), c.c_size_t(1), c.c_void_p(), c.c_size_t()
length = c.byref(c.c_size_t(40))
assert rocfft.rocfft_plan_create(c.byref(plan), 1, 0, 0, one, length, one, None) == 0
assert rocfft.rocfft_plan_destroy(plan) == 0
if len(sys.argv) > 3:
    assert rocfft.rocfft_cache_serialize(c.byref(bytes), c.byref(size)) == 0
    saved.write_bytes(c.string_at(bytes, size.value))
    assert rocfft.rocfft_cache_buffer_free(bytes) == 0
"""


def test_both_caches_of_rocfft_spare_compiling(tmp_path):
    amd()
    plan = sys.executable, "-c", ROCFFT, DROP_INS / "librocfft.so.0", tmp_path / "saved"
    off = {"FFTSMITH_JIT": "off", "ROCFFT_RTC_CACHE_PATH": "/dev/null"}
    assert "compiling is off" in run(*plan, check=False, **off).stderr
    run(*plan, ROCFFT_RTC_CACHE_PATH=tmp_path / "kernels.db")
    run(*plan, ROCFFT_RTC_CACHE_PATH=tmp_path / "kernels.db", FFTSMITH_JIT="off")
    assert [it.name for it in tmp_path.iterdir()] == ["kernels.db.fftsmith"]
    run(*plan, "save", ROCFFT_RTC_CACHE_PATH="/dev/null")
    run(*plan, **off)
