"""Names for kernels in the graphs of TorchDynamo, which hold only tensors and constants."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Callable
from typing import Any

from ._native import Watch

_watches: weakref.WeakValueDictionary[str, KernelWatch] = weakref.WeakValueDictionary()


class KernelWatch(Watch):
    """Its `value` names a kernel, and changes when that has to be traced anew.

    So a compiled function, too, notices when a variable of the kernel is rebound.
    """

    def start(self, kernel: Callable[..., Any], state: Callable[[Any], object]) -> None:
        self.kernel, self._state = weakref.ref(kernel), state
        self._latest: Callable[[], object] = lambda: None
        self._token = ""

    def read(self) -> str:
        state = self._state(self.kernel())
        if state is not self._latest():
            self._latest, self._token = weakref.ref(state), uuid.uuid4().hex
            _watches[self._token] = self
        return self._token


def watched(token: str) -> Any:
    """The kernel of a watch's value."""
    return _watches[token].kernel()
