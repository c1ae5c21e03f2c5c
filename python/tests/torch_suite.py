"""Runs PyTorch's own sample inputs for its FFT operators through the backend, beside eager.

    python torch_suite.py [--inductor] [DEVICE]

Without `--inductor` the rewritten graphs run as they are, which is much quicker.
"""

import sys
import warnings

import torch
import torch._inductor
from torch.testing._internal.common_methods_invocations import op_db

from fftsmith.torch import backend

TYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128, torch.int32)


def step(function, sample):
    y = function(sample.input, *sample.args, **sample.kwargs)
    if not y.requires_grad:
        return y
    return y, torch.autograd.grad(y, sample.input, y.detach() + 1)


def check(operator, sample):
    torch.compiler.reset()
    function = operator.op
    ours = torch.compile(lambda *args, **kwargs: function(*args, **kwargs), backend=backend)
    step(ours, sample)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        found = step(ours, sample)
    assert not [it for it in profile.events() if it.name.startswith("aten::_fft")], "not taken"
    expected = step(function, sample)
    # An error of a transform is relative to its largest values.
    for a, b in zip(*map(torch.utils._pytree.tree_leaves, (found, expected)), strict=True):
        bound = 100 * torch.finfo(b.dtype).eps * b.abs().max().item()
        torch.testing.assert_close(a, b, rtol=0, atol=bound)


def main():
    warnings.simplefilter("ignore")
    if "--inductor" not in sys.argv:
        torch._inductor.compile = lambda module, inputs, options: module
    device = next((it for it in sys.argv[1:] if it != "--inductor"), "cpu")
    names = ("fft.", "stft", "istft")
    count, failures = 0, 0
    for operator in (it for it in op_db if it.name.startswith(names) and "shift" not in it.name):
        for dtype in (it for it in TYPES if operator.supports_dtype(it, device)):
            for sample in operator.sample_inputs(device, dtype, requires_grad=dtype != torch.int32):
                count += 1
                try:
                    check(operator, sample)
                except Exception as error:
                    failures += 1
                    print(operator.name, dtype, sample.summary(), repr(error)[:300], flush=True)
    print(f"{count - failures} passed, {failures} failed")
    return failures or not count


if __name__ == "__main__":
    sys.exit(bool(main()))
