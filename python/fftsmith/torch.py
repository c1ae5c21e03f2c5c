"""The backend for `torch.compile`. Importing this module also defines PyTorch's `fftsmith::run`.

A program needs it only to load an exported model that calls kernels.
"""

from ._torch.backend import backend

__all__ = ["backend"]
