"""Mistakes get the status codes of the original libraries."""

from ctypes import byref, c_double, c_int, c_longlong, c_size_t, c_void_p, create_string_buffer

import numpy as np
import pytest

from calling import Api
from installed import amd, drop_in, numbers, nvidia, real_cufft

C2C, R2C, C2R, Z2Z = 0x29, 0x2A, 0x2C, 0x69


class Script:
    """Short ways to call cuFFT or hipFFT."""

    def __init__(self, api, gpu):
        self.api, self.size = api, byref(c_size_t())
        self.x, self.y = (gpu.upload(np.zeros(1 << 16)) for _ in range(2))

    def new(self):
        return byref(self.api.handle())

    def blank(self):
        plan = self.api.handle()
        assert self.api.Create(byref(plan)) == 0
        return plan

    def made(self, kind=C2C):
        plan = self.blank()
        assert self.api.MakePlan1d(plan, 16, kind, 2, self.size) == 0
        return plan

    def stale(self):
        plan = self.made()
        assert self.api.Destroy(plan) == 0
        return plan

    def many(self, n=(8, 8), rank=2, inembed=(8, 8), onembed=(8, 8), batch=2, **steps):
        steps = {"istride": 1, "idist": 64, "ostride": 1, "odist": 64, "kind": C2C} | steps
        istride, idist, ostride, odist, kind = steps.values()
        n, inembed, onembed = (numbers(c_int, it) for it in (n, inembed, onembed))
        layout = inembed, istride, idist, onembed, ostride, odist
        return self.api.PlanMany(self.new(), rank, n, *layout, kind, batch)

    def typed(self, x, y, arithmetic):
        n, one = numbers(c_longlong, [16]), c_longlong(1)
        layout = None, one, one, x, None, one, one, y
        return self.api.XtMakePlanMany(self.blank(), 1, n, *layout, one, self.size, arithmetic)


# Each odd call, with hipFFT's status as its source gives it, or None where that is undefined.
CALLS = {
    "api.Plan1d(s.new(), 0, C2C, 1)": 12,
    "api.Plan1d(s.new(), -4, C2C, 1)": 8,
    "api.Plan1d(s.new(), 8, C2C, 0)": None,
    "api.Plan1d(s.new(), 8, C2C, -1)": 8,
    "api.Plan1d(s.new(), 8, 7, 1)": None,
    "api.Plan1d(s.new(), 1, R2C, 1)": 0,
    "api.Plan1d(None, 8, C2C, 1)": None,
    "api.Plan2d(s.new(), 8, 0, C2C)": 12,
    "api.Plan3d(s.new(), 8, -1, 8, C2C)": 8,
    "api.Plan3d(s.new(), 1, 1, 1, C2R)": 0,
    "api.Create(None)": None,
    "s.many()": 0,
    "s.many(rank=0)": None,
    "s.many(rank=-1)": 4,
    "s.many(rank=4, n=[2] * 4, inembed=None, onembed=None)": None,
    "s.many(n=None)": None,
    "s.many(n=(8, 0))": 12,
    "s.many(n=(8, -8))": 4,
    "s.many(batch=0)": None,
    "s.many(batch=-1)": 8,
    "s.many(kind=0)": None,
    "s.many(inembed=None)": 4,
    "s.many(onembed=None)": 4,
    "s.many(inembed=(1, 8))": 0,
    "s.many(inembed=(0, 8), onembed=(0, 8))": 0,
    "s.many(inembed=(8, 4))": 0,
    "s.many(inembed=(8, 0))": 0,
    "s.many(inembed=(8, -8))": 8,
    "s.many(inembed=(-1, 8))": 8,
    "s.many(rank=1, inembed=[1], onembed=[1])": 0,
    "s.many(istride=0)": 0,
    "s.many(istride=-1)": 4,
    "s.many(ostride=-1)": 4,
    "s.many(idist=0)": 0,
    "s.many(idist=-64)": 4,
    "s.many(odist=-64)": 4,
    "s.many(batch=1, idist=0, odist=0)": 0,
    "s.many(inembed=None, onembed=None, istride=0, idist=0, ostride=0, odist=0)": 0,
    "s.many(inembed=None, onembed=None, istride=-1, odist=-1)": 4,
    "s.typed(4, 4, 4)": 0,
    "s.typed(14, 15, 15)": None,
    "s.typed(0, 0, 4)": 4,
    "s.typed(4, 5, 4)": 4,
    "s.typed(4, 4, 5)": 4,
    "s.typed(0, 4, 0)": 4,
    "s.typed(3, 3, 3)": 4,
    "api.MakePlan1d(s.made(), 8, C2C, 1, s.size)": 0,
    "api.MakePlan1d(s.stale(), 8, C2C, 1, s.size)": None,
    "api.MakePlan1d(s.blank(), 8, C2C, 1, None)": 0,
    "api.Estimate1d(8, C2C, 1, s.size)": 0,
    "api.Estimate1d(0, C2C, 1, s.size)": None,
    "api.Estimate1d(8, C2C, 1, None)": None,
    "api.GetSize2d(s.blank(), 8, 8, R2C, s.size)": 0,
    "api.GetSize1d(s.made(), 8, C2C, 1, s.size)": 0,
    "api.GetSize1d(s.stale(), 8, C2C, 1, s.size)": None,
    "api.GetSize(s.made(), s.size)": 0,
    "api.GetSize(s.made(), None)": None,
    "api.GetSize(s.blank(), s.size)": 0,
    "api.GetSize(s.stale(), s.size)": None,
    "api.Destroy(s.blank())": 0,
    "api.Destroy(s.stale())": None,
    "api.Destroy(api.handle())": 0,
    "api.SetStream(s.blank(), None)": 0,
    "api.SetStream(s.stale(), None)": None,
    "api.SetWorkArea(s.made(), None)": 0,
    "api.SetWorkArea(s.blank(), s.x)": 0,
    "api.SetWorkArea(s.stale(), s.x)": None,
    "api.SetAutoAllocation(s.made(), 0)": 0,
    "api.SetAutoAllocation(s.stale(), 0)": None,
    "api.ExecC2C(s.made(), s.x, s.y, 1)": 0,
    "api.ExecC2C(s.made(), s.x, s.y, 0)": 6,
    "api.ExecC2C(s.made(), None, s.y, 1)": 6,
    "api.ExecC2C(s.made(), s.x, None, 1)": 6,
    "api.ExecC2C(s.blank(), s.x, s.y, 1)": 6,
    "api.ExecC2C(s.stale(), s.x, s.y, 1)": None,
    "api.ExecC2C(s.made(), c_void_p(s.x.value + 4), s.y, 1)": None,
    "api.ExecC2C(s.made(R2C), s.x, s.y, -1)": None,
    "api.ExecZ2Z(s.made(), s.x, s.y, -1)": None,
    "api.ExecR2C(s.made(C2R), s.x, s.y)": 6,
    "api.XtExec(s.made(), s.x, s.y, 0)": 5,
    "api.XtExec(s.made(R2C), s.x, s.y, 0)": 0,
    "api.XtExec(s.made(C2R), s.x, s.y, -1)": 0,
    "api.GetVersion(None)": None,
    "api.GetProperty(2, s.size)": 0,
    "api.GetProperty(3, s.size)": 3,
}


# cuFFT returns success for these, and then faults or computes nothing that is defined.
REFUSED = {
    "api.Plan2d(s.new(), 8, 0, C2C)": 8,
    "api.Plan3d(s.new(), 8, -1, 8, C2C)": 8,
    "s.many(n=(8, 0))": 8,
    "s.many(n=(8, -8))": 8,
    "api.ExecC2C(s.made(), None, s.y, 1)": 6,
}


def status(call, api, gpu):
    return eval(call, globals(), {"api": api, "s": Script(api, gpu)})


@pytest.mark.parametrize("call", [it for it in CALLS if CALLS[it] is not None])
def test_hipfft(call):
    assert status(call, Api(drop_in("libhipfft.so.0"), "hipfft"), amd()) == CALLS[call]


@pytest.mark.parametrize("call", CALLS)
def test_cufft_beside_the_real_one(call):
    gpu = nvidia()
    ours, real = (Api(it, "cufft") for it in (drop_in("libcufft.so.12"), real_cufft()))
    assert status(call, ours, gpu) == (REFUSED.get(call) or status(call, real, gpu))


def test_what_is_not_supported_is_refused_and_logged(capfd):
    api = Api(drop_in("libhipfft.so.0"), "hipfft")
    plan = Script(api, amd()).made()
    assert api.XtSetCallback(plan, None, 0, None) == api.XtSetGPUs(plan, 2, None) == 16
    assert "hipfftXtSetCallback: callbacks are not supported" in capfd.readouterr().err
    assert api.ExtPlanScaleFactor(plan, c_double(np.inf)) == 4


def test_rocfft():
    rocfft, gpu = Api(drop_in("librocfft.so.0"), "rocfft_"), amd()
    plan, description, info, size = c_void_p(), c_void_p(), c_void_p(), c_size_t()

    def create(placement, kind, lengths, types=(5, 5)):
        zero, one = c_size_t(0), c_size_t(1)
        layout = *types, None, None, zero, None, zero, zero, None, zero
        assert rocfft.plan_description_set_data_layout(description, *layout) == 0
        shape = c_size_t(len(lengths)), numbers(c_size_t, lengths), one
        return rocfft.plan_create(byref(plan), placement, kind, 0, *shape, description)

    assert rocfft.plan_description_create(byref(description)) == 0
    assert create(1, 0, [2] * 4) == 3
    assert create(0, 0, [8], (0, 1)) == create(0, 2, [8], (2, 4)) == create(1, 2, [8], (0, 3)) == 4
    assert rocfft.execute(None, None, None, None) == 1
    assert rocfft.get_version_string(None, c_size_t(99)) == 1
    assert rocfft.get_version_string(create_string_buffer(4), c_size_t(4)) == 2

    assert create(0, 0, [1 << 17]) == rocfft.plan_get_work_buffer_size(plan, byref(size)) == 0
    data = numbers(c_void_p, [gpu.upload(np.zeros(1 << 17, np.complex64))])
    assert size.value > 16 and rocfft.execution_info_create(byref(info)) == 0
    assert rocfft.execution_info_set_work_buffer(info, None, size) == 8
    assert rocfft.execution_info_set_work_buffer(info, c_void_p(data[0]), c_size_t(16)) == 0
    assert rocfft.execute(plan, data, None, info) == 8

    # A caller that ignores the refusal of a callback gets no result without it.
    assert create(0, 0, [8]) == rocfft.execute(plan, data, None, info) == 0
    assert rocfft.execution_info_set_load_callback(info, data, None, c_size_t(0)) == 1
    assert rocfft.execute(plan, data, None, info) == 1
    assert rocfft.plan_destroy(plan) == 0 and rocfft.plan_destroy(plan) == 1
