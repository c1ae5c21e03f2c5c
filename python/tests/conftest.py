"""Settings and fixtures for all tests."""

import os

import pytest

# Tests count compiles, so no earlier run may have left its kernels on disk.
os.environ["FFTSMITH_CACHE_DIR"] = ""


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """A device of PyTorch. On a GPU the test runs on a stream of its own."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    torch.compiler.reset()
    if request.param == "cpu":
        yield "cpu"
        return
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        yield "cuda"
