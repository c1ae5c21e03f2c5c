"""The C interface, on the CPU and on a simulated GPU."""

import ctypes
import json
from ctypes import byref, c_char_p, c_double, c_int64, c_size_t, c_void_p

import numpy as np
import pytest
import scipy.fft

from installed import PREFIX, amd, numbers

library = ctypes.CDLL(str(PREFIX / "lib/libfftsmith.so"))
library.fftsmith_error_message.restype = c_char_p
BAD_HANDLE, BAD_INPUT, UNAVAILABLE, OUT_OF_MEMORY, MISALIGNED = 1, 2, 3, 4, 6


class Failure(Exception):
    pass


def call(name, *arguments):
    arguments = (it.encode() if isinstance(it, str) else it for it in arguments)
    if status := getattr(library, "fftsmith_" + name)(*arguments):
        raise Failure(f"{status}: {library.fftsmith_error_message().decode()}")


def get(name, *arguments, kind=c_void_p):
    result = kind()
    call(name, *arguments, byref(result))
    return result


def fails(status, message):
    return pytest.raises(Failure, match=f"^{status}: .*{message}")


def pointers(*arrays):
    return numbers(c_void_p, [it.ctypes.data if hasattr(it, "ctypes") else it for it in arrays])


def transform(device, kind, lengths, batch=1, strides=(None, None), flags=0, precision=1):
    shape = len(lengths), numbers(c_int64, lengths), c_int64(batch)
    strides = (numbers(c_int64, it) for it in strides)
    return get("plan_transform", device, kind, precision, *shape, *strides, c_double(1), flags)


def graph(inputs, nodes, **more):
    inputs = [{"name": name, "dtype": dtype, "shape": shape} for name, dtype, shape in inputs]
    plan = {"version": 1, "inputs": inputs, "nodes": nodes, "outputs": ["y"], **more}
    return get("graph_from_json", json.dumps(plan))


@pytest.fixture(params=["cpu", "hip:current"])
def device(request):
    assert request.param == "cpu" or amd()
    return get("device_open", request.param)


def enqueue(device, plan, inputs, outputs):
    """Queues a call on copies of arrays, which start 8 bytes past an aligned address."""
    places = {}
    for array in (it for it in [*inputs, *outputs] if it.ndim and id(it) not in places):
        places[id(array)] = get("allocate", device, c_size_t(array.nbytes + 16)).value + 8
        call("upload", device, c_void_p(places[id(array)]), array.ctypes, c_size_t(array.nbytes))
    sides = (pointers(*(places.get(id(it), it) for it in side)) for side in (inputs, outputs))
    call("plan_enqueue", plan, *sides, None, None, c_size_t(0))
    for array in outputs:
        call("download", device, array.ctypes, c_void_p(places[id(array)]), c_size_t(array.nbytes))


@pytest.mark.parametrize("kind", range(4, 12))
def test_cosine_and_sine_transforms(device, kind):
    x, y = np.random.default_rng(kind).random((3, 10)), np.empty((3, 10))
    enqueue(device, transform(device, kind, [10], 3), [x], [y])
    reference = scipy.fft.dct if kind < 8 else scipy.fft.dst
    np.testing.assert_allclose(y, reference(x, kind % 4 + 1), atol=1e-13)


def test_the_hosts_arrays_run_backwards_and_in_place(device):
    x = np.random.default_rng(0).random((3, 10))
    y, wanted = np.empty((3, 5), complex), np.fft.rfft(x[:, 7::-1])
    plan = transform(device, 2, [8], 3, ([10, -1], None))
    call("plan_run", plan, pointers(x[:, 7:]), pointers(y))
    np.testing.assert_allclose(y, wanted, atol=1e-14)
    wanted = np.fft.rfft(x[:, :8])
    call("plan_run", transform(device, 2, [8], 3, flags=1), pointers(x), pointers(x))
    np.testing.assert_allclose(x.view(complex), wanted, atol=1e-14)


def test_state_scalars_and_empty_arrays(device):
    inputs = [("x", "float64", ["n"]), ("gain", "float64", [])]
    scaling = graph(inputs, [{"name": "y", "op": "mul", "args": ["x", "gain"]}], updates={"x": "y"})
    with fails(BAD_INPUT, "the extent `n` has no value"):
        get("plan_create", device, scaling, None)
    plans = []
    for n in (5, 0):
        layouts = get("layouts_create")
        call("layouts_extent", layouts, "n", c_int64(n))
        plans.append(get("plan_create", device, scaling, layouts))
    x, gain = np.arange(5.0), np.array(3.0)
    enqueue(device, plans[0], [x, gain], [x])
    call("plan_run", plans[0], pointers(x, gain), pointers(x))
    assert x.tolist() == [0, 9, 18, 27, 36]
    call("plan_run", plans[1], pointers(None, gain), pointers(None))
    with fails(BAD_INPUT, "must be where the input is"):
        call("plan_run", plans[0], pointers(x, gain), pointers(x.copy()))


def test_a_builder_gives_the_graph_of_a_plan_file():
    builder, other = get("builder_create", "twice"), get("builder_create", "other")
    x = get("builder_input", builder, "a, b", "float32", "n, max(n, 4), 8", kind=c_int64)
    two = get("builder_number", builder, c_double(2), c_double(0), kind=c_int64)

    def apply(builder, operation, values, options=None):
        values = numbers(c_int64, values)
        return get("builder_apply", builder, operation, len(values), values, options, kind=c_int64)

    y = apply(builder, "rfft", [apply(builder, "mul", [x, two])], '{"norm": "ortho"}')
    call("builder_output", builder, "y", y)
    nodes = [
        {"name": "p", "op": "mul", "args": ["x", 2]},
        {"name": "y", "op": "rfft", "args": ["p"], "norm": "ortho"},
    ]
    graphs = get("builder_build", builder), graph([("x", "float32", ["n", "max(n,4)", 8])], nodes)
    assert len({get("graph_hash", it, kind=c_char_p).value for it in graphs}) == 1
    call("builder_output", builder, "copy", x)
    text = get("graph_to_json", get("builder_build", builder), kind=c_char_p).value
    assert json.loads(text)["outputs"] == ["y", "copy"]
    with fails(BAD_INPUT, "no value of this builder"):
        apply(other, "neg", [x])
    with fails(BAD_INPUT, "the options of `fft`"):
        apply(builder, "fft", [x], "axes=0")
    apply(builder, "ftt", [x])
    with fails(BAD_INPUT, "ftt #7.*fft"):
        get("builder_build", builder)


def test_mistakes_are_errors(device):
    plan, x = transform(device, 0, [8]), np.zeros(16, complex)
    for inputs, outputs, message in [
        (None, pointers(x), "`inputs` is null"),
        (pointers(None), pointers(x), "input `x` is null"),
        (pointers(x), pointers(x), "overlaps another"),
        (pointers(x), pointers(x[7:]), "overlaps another"),
    ]:
        with fails(BAD_INPUT, message):
            call("plan_run", plan, inputs, outputs)
    for arguments, message in [
        ((12, [8]), "`kind` must be"),
        ((0, [0]), "lengths of at least 1"),
        ((0, [8], -1), "`batch` cannot be negative"),
        ((0, [8], 2, (None, [1, 1])), "overlaps itself"),
        ((0, [1 << 40, 1 << 40]), ""),
        ((2, [8], 1, (None, None), 2), "cannot be planar"),
    ]:
        with fails(BAD_INPUT, message):
            transform(device, *arguments)
    with fails(OUT_OF_MEMORY, ""):
        get("allocate", device, c_size_t(1 << 60))
    with fails(BAD_INPUT, "no allocation"):
        call("free", device, x.ctypes)
    with fails(BAD_INPUT, "cannot read /no/such"):
        get("graph_from_file", "/no/such")
    with fails(UNAVAILABLE, ""):
        get("device_open", "hip:99")

    call("device_close", device)
    call("plan_run", plan, pointers(x), pointers(x[8:]))
    call("plan_destroy", plan)
    for handle in (plan, None, get("layouts_create"), x.ctypes):
        with fails(BAD_HANDLE, "the plan"):
            call("plan_destroy", handle)


def test_a_gpu_refuses_misaligned_arrays_and_short_workspaces():
    amd()
    device = get("device_open", "hip")
    plan = transform(device, 0, [1 << 16], flags=1)
    size = get("plan_workspace_size", plan, kind=c_size_t)
    memory = get("allocate", device, c_size_t(2 << 20))
    odd, even = pointers(memory.value + 8), pointers(memory)
    with fails(MISALIGNED, "multiple of 16 bytes"):
        call("plan_enqueue", plan, odd, odd, None, None, c_size_t(0))
    with fails(BAD_INPUT, "the workspace is too short"):
        call("plan_enqueue", plan, even, even, None, memory, c_size_t(size.value - 1))


@pytest.mark.parametrize("n", [68, 308, 1028, 5132])
@pytest.mark.parametrize("in_place", [0, 1])
def test_shared_kernels_are_right(device, n, in_place):
    x = np.random.default_rng(n).random((11, n + 2))
    y, wanted = x if in_place else np.empty_like(x), x[:, :n].copy()
    real, half = [n + 2, 1], [n // 2 + 1, 1]
    for kind, strides, arrays in [(2, (real, half), (x, y)), (3, (half, real), (y, x))]:
        plan = transform(device, kind, [n], 11, strides, 8 + in_place)
        call("plan_run", plan, *map(pointers, arrays))
        if kind == 2:
            np.testing.assert_allclose(y.view(complex), np.fft.rfft(wanted), atol=1e-11)
    np.testing.assert_allclose(x[:, :n] / n, wanted, atol=1e-14)
