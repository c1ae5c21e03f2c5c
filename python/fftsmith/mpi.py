"""Pipelines over the ranks of an MPI program, with the fewest exchanges."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._kernel import Kernel, kernel
from ._native import Form, RankPlan
from ._types import dtype_name

__all__ = ["Plan"]

_Box = tuple[slice, ...]
_Ends = list[tuple[int, int]]


def _ends(
    boxes: Sequence[_Box | None] | None, shapes: list[list[int]], role: str
) -> list[_Ends | None]:
    """The first and the last position along each axis, of each box that is given."""
    if boxes is None:
        return []
    if len(boxes) != len(shapes) or any(isinstance(it, slice) for it in boxes):
        raise ValueError(
            f"{role} needs a tuple of slices, or None, for each of {len(shapes)} arrays"
        )

    def along(part: slice, extent: int) -> tuple[int, int]:
        if not isinstance(part, slice) or part.step not in (None, 1):
            raise ValueError(f"a box of {role} is a tuple of slices without steps, unlike {part!r}")
        start, stop, _ = part.indices(extent)
        return start, max(start, stop)

    def of(box: tuple[Any, ...], shape: list[int]) -> _Ends:
        if Ellipsis in box:
            at = box.index(Ellipsis)
            box = (*box[:at], *[slice(None)] * (len(shape) - len(box) + 1), *box[at + 1 :])
        if len(box) > len(shape):
            raise ValueError(f"the box {box} of {role} has more axes than the shape {shape}")
        whole = [slice(None)] * (len(shape) - len(box))
        return [along(part, n) for part, n in zip([*box, *whole], shape, strict=True)]

    return [None if box is None else of(box, it) for box, it in zip(boxes, shapes, strict=True)]


def _kernel_of(function: Callable[..., Any], count: int) -> Kernel:
    """A kernel that passes a function so many arguments, and leaves the rest their defaults."""
    if isinstance(function, Kernel):
        return function

    def call(*arrays: Any) -> Any:
        return function(*arrays)

    signature = inspect.signature(function)
    names = [*signature.bind(*range(count)).arguments]
    names = names if len(names) == count else [f"x{it}" for it in range(count)]
    parameters = [inspect.Parameter(it, inspect.Parameter.POSITIONAL_ONLY) for it in names]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__name__ = getattr(function, "__name__", "plan")
    return kernel(call)


def _boxes(ends: list[_Ends]) -> list[_Box]:
    return [tuple(slice(*it) for it in box) for box in ends]


def _dense(x: Any, dtype: str | None) -> Any:
    """An array that is row-major and has no gaps. `dtype` is that of an input without axes."""
    if dtype is not None:
        return np.asarray(x.item() if hasattr(x, "item") else x).astype(dtype, casting="same_kind")
    if hasattr(x, "is_contiguous"):
        return x.contiguous()
    if hasattr(x, "flags"):
        return x if x.flags.c_contiguous else x.copy(order="C")
    return x if hasattr(x, "__dlpack__") else np.asarray(x, order="C")


class Plan:
    """One rank's part of a function that all ranks of a communicator compute together.

    `function` is a kernel, or a function as for `kernel`, of the whole arrays. `inputs` has the
    shape and the type of each. A box is this rank's part of an array, as a tuple of slices. Those
    that are not given are chosen to spare exchanges.

    `device` is a name such as `hip:1`. Without one, the plan compiles at its first call, for the
    device of that call's arrays. All ranks make and call their plans in the same order, and if
    planning fails on one, it raises on all.
    """

    input_boxes: list[_Box]
    """This rank's box of each input."""
    output_boxes: list[_Box]
    """This rank's box of each result."""
    exchanges: int
    """The rounds of communication in a call."""
    bytes_sent: int
    """The bytes that this rank sends in a call."""

    def __init__(
        self,
        function: Callable[..., Any],
        comm: Any,
        inputs: Sequence[tuple[int | Sequence[int], DTypeLike]],
        input_boxes: Sequence[_Box | None] | None = None,
        output_boxes: Sequence[_Box | None] | None = None,
        *,
        device: str | None = None,
    ) -> None:
        if not hasattr(comm, "py2f"):
            raise TypeError(f"`comm` must be a communicator of mpi4py, not a {type(comm).__name__}")
        request, failure = None, None
        try:
            if not all(isinstance(it, tuple | list) and len(it) == 2 for it in inputs):
                raise TypeError("`inputs` is a list of (shape, dtype); a scalar's shape is ()")
            traced = _kernel_of(function, len(inputs))
            shapes = [[operator.index(n) for n in np.reshape(it, -1)] for it, _ in inputs]
            dtypes = [dtype_name(it) for _, it in inputs]
            args, options = traced._bind(tuple(map(Form, dtypes, shapes)), {})
            if len(args) != len(shapes):
                raise TypeError(
                    f"`inputs` needs a shape and a type for each of {len(args)} parameters"
                )
            graph, _, constants = traced._graph(options, args)
            all_shapes = shapes + [list(it.shape) for it in constants]
            given = _ends(input_boxes, shapes, "`input_boxes`")
            wanted = _ends(output_boxes, graph.output_shapes(all_shapes), "`output_boxes`")
            request = graph, all_shapes, given, wanted
            if not isinstance(device, str | None):
                raise TypeError(f"`device` must be a name, not a {type(device).__name__}")
        except Exception as error:
            request, failure, device = None, error, None
        try:
            self._plan = RankPlan(comm.py2f(), request, repr(failure), device)
        except ValueError as error:
            raise failure or error from None

        ends, results, self.exchanges, self.bytes_sent = self._plan.facts
        self.input_boxes, self.output_boxes = _boxes(ends[: len(shapes)]), _boxes(results)
        self._scalar_types = [
            None if it else dtype for it, dtype in zip(shapes, dtypes, strict=True)
        ]
        self._constants = [
            np.array(np.frombuffer(it.to_bytes(), it.dtype).reshape(it.shape)[box], order="C")
            for it, box in zip(constants, _boxes(ends[len(shapes) :]), strict=True)
        ]

    def __call__(self, *arrays: Any, out: Any = None) -> Any:
        """This rank's box of the result, or a tuple of several, from its box of each input.

        `out` is a dense array to write the result to, or a tuple with one for each. It may overlap
        the inputs. The call waits, and a mistake on one rank raises on all that depend on it.
        """
        inputs, failure = None, None
        try:
            if len(arrays) != len(self._scalar_types):
                raise TypeError(
                    f"the plan takes {len(self._scalar_types)} arrays, not {len(arrays)}"
                )
            inputs = [*map(_dense, arrays, self._scalar_types), *self._constants]
        except Exception as error:
            failure = error
        try:
            outputs = None if out is None else list(out) if isinstance(out, tuple) else [out]
            results = self._plan.call(inputs, outputs, repr(failure))
        except ValueError as error:
            raise failure or error from None
        return results[0] if len(results) == 1 else tuple(results)

    def to_json(self) -> str:
        """The plan file of the graph on the whole arrays, for `fftsmith explain --ranks`."""
        return self._plan.to_json()
