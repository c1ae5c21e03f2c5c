"""Running a drawn transform through each library's own calls."""

from ctypes import byref, c_double, c_int, c_longlong, c_size_t, c_void_p

import numpy as np

from drawn import BACKWARD, REAL_BACKWARD
from installed import numbers


class Api:
    """cuFFT or hipFFT, without the prefix of its names."""

    def __init__(self, library, prefix):
        self.library, self.prefix = library, prefix
        self.handle = c_int if prefix == "cufft" else c_void_p

    def __getattr__(self, name):
        return getattr(self.library, self.prefix + name)


def on_device(gpu, case, buffers, call):
    """The buffers after `call`, which gets their addresses."""
    inputs = [gpu.upload(it) for it in buffers[0]]
    outputs = inputs if case.in_place else [gpu.upload(it) for it in buffers[1]]
    call(inputs, outputs)
    after = [gpu.take(it, buffers[0][0]) for it in inputs]
    return after, after if case.in_place else [gpu.take(it, buffers[0][0]) for it in outputs]


def through_many(api, gpu, case, buffers, seed, scale=1.0):
    """The seed chooses among the ways to plan, to bring a work area and to launch."""
    plan, size, is_half = api.handle(), c_size_t(), case.real is np.float16
    kind = [0x29, 0x29, 0x2A, 0x2C][case.kind] + 0x40 * (case.real is np.float64)
    own_area, is_captured, is_typed = seed % 2, seed % 3 == 0, is_half or seed % 5 < 2
    integer = c_longlong if is_typed or seed % 5 == 2 else c_int
    real = {np.float32: 0, np.float64: 1, np.float16: 2}[case.real]
    layout = [len(case.lengths), numbers(integer, case.lengths)]
    for side in case.sides:
        embed = numbers(integer, None if case.is_dense else side.embed)
        # Without an embedding, the stride and the distance are ignored.
        distance = 7 if case.is_dense else side.distance
        # hipFFT takes 0 for one step past the slowest axis.
        is_usual = distance == side.shape[1] * side.strides[1] and api.prefix == "hipfft"
        layout += [embed, integer(side.stride), integer(0 if is_usual else distance)]
        layout += [real + 4 * side.is_complex] * is_typed
    assert api.Create(byref(plan)) == api.SetAutoAllocation(plan, 1 - own_area) == 0
    assert scale == 1 or api.ExtPlanScaleFactor(plan, c_double(scale)) == 0
    if is_typed:
        status = api.XtMakePlanMany(plan, *layout, integer(case.batch), byref(size), real + 4)
    else:
        make = api.MakePlanMany if integer is c_int else api.MakePlanMany64
        status = make(plan, *layout, kind, integer(case.batch), byref(size))
    assert status == 0, case
    area, stream = gpu.upload(np.full(size.value * own_area, 255, np.uint8)), gpu.stream()
    assert api.SetStream(plan, stream) == 0 and (not own_area or api.SetWorkArea(plan, area) == 0)
    names = {0x29: "C2C", 0x2A: "R2C", 0x2C: "C2R", 0x69: "Z2Z", 0x6A: "D2Z", 0x6C: "Z2D"}
    execute = api.XtExec if is_typed else getattr(api, "Exec" + names[kind])
    sign = 1 if case.kind in (BACKWARD, REAL_BACKWARD) else -1

    def call(*sides):
        steps = (it.offset * (1 + it.is_complex) * buffers[0][0].itemsize for it in case.sides)
        x, y = (c_void_p(it[0].value + step) for it, step in zip(sides, steps, strict=True))

        def queue():
            assert execute(plan, x, y, sign) == 0, case

        gpu.replay(stream, queue) if is_captured else queue()

    after = on_device(gpu, case, buffers, call)
    assert api.Destroy(plan) == 0
    gpu.free(area)
    return after


def through_rocfft(library, gpu, case, buffers, seed, scale=1.0):
    description, plan, info, size = c_void_p(), c_void_p(), c_void_p(), c_size_t()
    usual = [(0, 0), (0, 0), (2, 3), (3, 2)][case.kind]
    layout = [kind + len(it) - 1 for kind, it in zip(usual, buffers, strict=True)]
    layout += [numbers(c_size_t, [it.offset] * 2) for it in case.sides]
    for side in case.sides:
        strides = None if case.is_dense else side.strides[:0:-1]
        layout += [c_size_t(len(strides or [])), numbers(c_size_t, strides)]
        layout += [c_size_t(0 if case.is_dense else side.distance)]
    precision = {np.float32: 0, np.float64: 1, np.float16: 2}[case.real]
    shape = c_size_t(len(case.lengths)), numbers(c_size_t, case.lengths[::-1]), c_size_t(case.batch)
    rocfft = Api(library, "rocfft_")
    assert rocfft.setup() == rocfft.plan_description_create(byref(description)) == 0
    assert rocfft.plan_description_set_data_layout(description, *layout) == 0
    assert rocfft.plan_description_set_scale_factor(description, c_double(scale)) == 0
    placement = int(not case.in_place)
    status = rocfft.plan_create(byref(plan), placement, case.kind, precision, *shape, description)
    assert status == rocfft.plan_description_destroy(description) == 0, case
    assert rocfft.plan_get_work_buffer_size(plan, byref(size)) == 0
    area, stream = gpu.upload(np.full(size.value, 255, np.uint8)), gpu.stream()
    assert rocfft.execution_info_create(byref(info)) == 0
    assert rocfft.execution_info_set_stream(info, stream) == 0
    assert seed % 2 or rocfft.execution_info_set_work_buffer(info, area, size) == 0

    def call(inputs, outputs):
        def queue():
            arrays = (
                numbers(c_void_p, inputs),
                numbers(c_void_p, None if case.in_place else outputs),
            )
            assert rocfft.execute(plan, *arrays, info) == 0, case

        gpu.replay(stream, queue) if seed % 3 == 0 else queue()

    after = on_device(gpu, case, buffers, call)
    assert rocfft.plan_destroy(plan) == rocfft.execution_info_destroy(info) == 0
    gpu.free(area)
    return after
