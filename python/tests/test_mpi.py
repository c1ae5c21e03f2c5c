"""Plans over ranks, under Open MPI and MPICH."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LIBRARIES = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}


def launch(mpi, ranks, *arguments):
    pytest.importorskip("mpi4py")
    if not shutil.which(f"mpiexec.{mpi}"):
        pytest.skip(f"there is no mpiexec.{mpi}")
    allowed = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ]
    settings = {"MPI4PY_LIBMPI": LIBRARIES[mpi], "PYTHONPATH": str(HERE.parent)}
    settings["PRTE_MCA_rmaps_default_mapping_policy"] = ":oversubscribe"
    command = [f"mpiexec.{mpi}", "-n", str(ranks), sys.executable, "-m", "mpi4py", *arguments]
    environment = os.environ | dict.fromkeys(allowed, "1") | settings
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("mpi", "ranks"), [("openmpi", 4), ("mpich", 3)])
def test_values_and_errors(mpi, ranks, tmp_path, monkeypatch):
    # Debian gives MPICH's library another name than the one that mpi4py's wheel needs.
    for library in Path("/usr/lib").glob("*/libmpich.so.12"):
        (tmp_path / "libmpi.so.12").symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    assert launch(mpi, ranks, HERE / "ranks.py") == "done\n"


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_the_vortex_has_numpys_energy(ranks):
    example = HERE.parent / "examples/taylor_green.py"
    report = launch("openmpi", ranks, example, "--size", "32", "--time", "0.5", "--check")
    assert float(report.split()[-1]) < 1e-10
