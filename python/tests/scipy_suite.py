"""Runs the tests that SciPy installs for `scipy.fft`, with fftsmith as its only backend.

Further arguments go to pytest. docs/python.md lists what is left out.
"""

import sys

import pytest
import scipy.fft

import fftsmith
from fftsmith._native import kernels_compiled

# Parts of a test's name, and why such a test cannot pass.
LEFT_OUT = {
    "longdouble": "needs long double",
    "test_backend_plan": "expects the message of SciPy's own backend for `plan`",
}


class Plugin:
    def pytest_collection_modifyitems(self, items):
        for item in items:
            for part, reason in LEFT_OUT.items():
                if part in item.name:
                    item.add_marker(pytest.mark.skip(reason))

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.write_line(f"fftsmith compiled {kernels_compiled()} kernels")


# It replaces SciPy's own in every thread, and in the processes that import this file as they start.
scipy.fft.set_global_backend(fftsmith.fft, only=True)

if __name__ == "__main__":
    options = ["--pyargs", "scipy.fft.tests", "-q", "-rfEs", "-p", "no:cacheprovider"]
    sys.exit(pytest.main([*options, *sys.argv[1:]], plugins=[Plugin()]))
