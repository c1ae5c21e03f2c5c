"""Keeps Inductor from turning a write to part of a complex tensor into one in place.

Inductor leaves complex views to ATen, and then does not see that a write through one changes its
base. So it may run the base's next reader first, which gives wrong numbers. The same scatters under
other names are opaque to it, and stay copies.
"""

from __future__ import annotations

from typing import Any

import torch
from torch._inductor.custom_graph_pass import CustomGraphPass

_library = torch.library.Library("fftsmith", "FRAGMENT")
_OPAQUE = {}
for _name in ("select_scatter", "slice_scatter", "diagonal_scatter", "as_strided_scatter"):
    _scatter = getattr(torch.ops.aten, _name).default
    _library.define(str(_scatter._schema).removeprefix("aten::"))
    _library.impl(_name, _scatter, "CompositeExplicitAutograd")
    _OPAQUE[_scatter] = getattr(torch.ops.fftsmith, _name).default


class OpaqueScatters(CustomGraphPass):
    """Inductor's last custom pass, after the one that the user may have set."""

    def __init__(self, earlier: Any) -> None:
        self._earlier = earlier

    def __call__(self, graph: Any) -> None:
        if self._earlier is not None:
            self._earlier(graph)
        for node in graph.nodes:
            if (
                node.op == "call_function"
                and node.target in _OPAQUE
                and node.meta["val"].is_complex()
            ):
                node.target = _OPAQUE[node.target]

    def uuid(self) -> object:
        """What Inductor's cache knows the pass by. With `None` it is not used."""
        if self._earlier is None:
            return __name__
        earlier = self._earlier.uuid() if isinstance(self._earlier, CustomGraphPass) else None
        return earlier and (__name__, earlier)
