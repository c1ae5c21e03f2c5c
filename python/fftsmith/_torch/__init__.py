"""Kernels as operations of PyTorch, and the backend for `torch.compile`."""

from .calls import call

__all__ = ["call"]
