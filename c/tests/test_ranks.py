"""Plans over ranks, from Fortran and over an application's own exchange."""

import ctypes
import queue
import shutil
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_int, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

from installed import PREFIX
from test_installation import HERE, run
from test_interface import call, get, graph, pointers


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_fortran(mpi, tmp_path):
    if not shutil.which(f"mpif90.{mpi}"):
        pytest.skip(f"there is no mpif90.{mpi}")
    sources, library = (PREFIX / "include/fftsmith.f90", HERE / "ranks.f90"), PREFIX / "lib"
    flags = f"-J{tmp_path}", f"-L{library}", "-lfftsmith", f"-Wl,-rpath,{library}"
    run(f"mpif90.{mpi}", *sources, "-o", tmp_path / "ranks", *flags)
    allowed = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ]
    settings = dict.fromkeys(allowed, 1) | {
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"
    }
    assert run(f"mpiexec.{mpi}", "-n", "3", tmp_path / "ranks", **settings).stdout == "1 100\n"


def test_an_applications_exchange():
    x, mail = np.random.default_rng(0).random((6, 5)), {it: queue.Queue() for it in (0, 1)}
    arrays = POINTER(c_int), POINTER(c_int), POINTER(c_void_p), POINTER(c_size_t)

    @ctypes.CFUNCTYPE(c_int, c_size_t, c_int, *arrays)
    def exchange(rank, count, peers, sends, addresses, sizes):
        for at in sorted(range(count), key=lambda it: -sends[it]):
            if sends[at]:
                mail[peers[at]].put(ctypes.string_at(addresses[at], sizes[at]))
            else:
                ctypes.memmove(addresses[at], mail[rank].get(timeout=60), sizes[at])
        return 0

    def work(rank):
        total = graph(
            [("x", "float64", [6, 5])], [{"name": "y", "op": "sum", "args": ["x"], "axes": [0, 1]}]
        )
        plan = get(
            "mpi_plan_create_with",
            get("device_open", "cpu"),
            total,
            None,
            rank,
            2,
            exchange,
            c_size_t(rank),
        )
        start, stop, y = (c_int64 * 2)(), (c_int64 * 2)(), np.empty(())
        call("mpi_plan_input_box", plan, 0, start, stop)
        own = x[start[0] : stop[0], start[1] : stop[1]].copy()
        call("mpi_plan_run", plan, pointers(own), pointers(y))
        return y, get("mpi_plan_bytes_sent", plan, kind=c_size_t).value

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [0, 1])) == [(pytest.approx(x.sum()), 8)] * 2
