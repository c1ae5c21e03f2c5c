"""Kernels under PyTorch's autograd, transforms and tracers, against its own operations."""

import numpy as np
import pytest

import fftsmith
from fftsmith._native import kernels_compiled

torch = pytest.importorskip("torch")
close = torch.testing.assert_close


@fftsmith.kernel
def filtered(x, h):
    return np.tanh(np.fft.irfft(np.fft.rfft(x) * h, x.shape[-1]))


def reference(x, h):
    return torch.fft.irfft(torch.fft.rfft(x) * h, x.shape[-1]).tanh()


def arguments(device, batch=3):
    x = torch.randn(batch, 6, dtype=torch.float64, device=device, requires_grad=True)
    return x, torch.randn(4, dtype=torch.complex128, device=device, requires_grad=True)


def with_gradients(function, *args):
    y = function(*args)
    return y, torch.autograd.grad(y.abs().square().sum(), [it for it in args if it.requires_grad])


def test_gradients_of_first_and_second_order(device):
    args = arguments(device)
    close(with_gradients(filtered, *args), with_gradients(reference, *args))
    assert torch.autograd.gradcheck(filtered, args, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(filtered, args, check_fwd_over_rev=True)


def test_the_functions_of_fft_and_signal_have_gradients(device):
    x, h = arguments(device)
    for function, args in [
        (lambda x: fftsmith.fft.rfft2(x, (2, 7), norm="ortho"), [x]),
        (lambda x: fftsmith.fft.dct(x, 3), [x]),
        (lambda h: fftsmith.fft.hfft(h), [h]),
        (lambda x, h: fftsmith.signal.fftconvolve(x[0], h), [x, h]),
        (lambda x: fftsmith.signal.stft(x, nperseg=4)[2], [x]),
        (fftsmith.signal.hilbert, [x]),
    ]:
        assert torch.autograd.gradcheck(function, args)


def test_scalars_integers_and_large_constants(device):
    table = np.random.default_rng(0).standard_normal(70_000)

    @fftsmith.kernel
    def peak(x, gain, offset):
        y = x * table * gain + offset
        return y.sum(), np.argmax(y, -1)

    x = torch.randn(2, 70_000, dtype=torch.float64, device=device, requires_grad=True)
    for place in {"cpu", device}:
        gain = torch.tensor(2.0, dtype=torch.float64, device=place, requires_grad=True)
        total, position = peak(x, gain, 0.5)
        y = x * torch.tensor(table, device=device) * gain + 0.5
        close((total, position), (y.sum(), y.argmax(-1)))
        close(torch.autograd.grad(total, [x, gain]), torch.autograd.grad(y.sum(), [x, gain]))


def test_a_linear_kernel_keeps_no_input_and_another_notices_a_write(device):
    x, h = arguments(device)
    copy = x * 1
    spectrum, y = fftsmith.fft.fft(copy), filtered(copy, h)
    copy.zero_()
    close(*(torch.autograd.grad(it.real.sum(), x) for it in (spectrum, torch.fft.fft(x))))
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.sum().backward()
    with pytest.raises(RuntimeError, match="`out` cannot be used"):
        filtered(x, h, out=torch.empty_like(x))


def test_the_transforms_of_torch_func(device):
    x, h = (it.detach() for it in arguments(device))
    for transform in [
        lambda f: torch.vmap(f, (1, None))(x.T, h),
        lambda f: torch.vmap(f, (None, 0))(x, torch.stack([h, h.conj()])),
        lambda f: torch.vmap(torch.func.grad(lambda *it: f(*it).sum(), 1), (0, None))(x, h),
        lambda f: torch.func.jacrev(lambda x: f(x, h))(x),
        lambda f: torch.func.jvp(f, (x, h), (x + 1, h * h)),
        lambda f: torch.func.hessian(lambda x: f(x, h).sum())(x),
    ]:
        close(transform(filtered), transform(reference))


def test_the_operator_passes_opcheck(device):
    from torch.fx.experimental.proxy_tensor import make_fx

    x, h = arguments(device)
    graph = make_fx(lambda x, h: filtered(x, h), tracing_mode="symbolic")(x, h).graph
    (node,) = graph.find_nodes(op="call_function", target=torch.ops.fftsmith.run.default)
    torch.library.opcheck(node.target, (node.args[0], [x, h]))


class Model(torch.nn.Module):
    gain = 2.0

    def forward(self, x, h):
        y = fftsmith.fft.dct(filtered(x, h))
        return self.scaled(fftsmith.signal.hilbert(y))

    @fftsmith.kernel
    def scaled(self, z):
        return z * self.gain


def test_compile_takes_a_model_whole_and_any_batch_size(device):
    model = Model()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for batch in (3, 5, 7):
        args = arguments(device, batch)
        before = kernels_compiled()
        found = with_gradients(compiled, *args)
        assert batch == 3 or kernels_compiled() == before
        close(found, with_gradients(model, *args))
    model.gain = 3.0
    close(compiled(*args), model(*args))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_model_is_saved_and_loaded(device, strict, tmp_path):
    model, shapes = Model(), ({0: torch.export.Dim("batch")}, None)
    program = torch.export.export(model, arguments(device), dynamic_shapes=shapes, strict=strict)
    torch.export.save(program, tmp_path / "model.pt2")
    args = arguments(device, 5)
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    close(with_gradients(loaded, *args), with_gradients(model, *args))


@pytest.mark.filterwarnings("ignore")
def test_jit_tracing_and_tensors_without_memory():
    args = [it.detach() for it in arguments("cpu")]
    traced = torch.jit.trace(lambda x, h: filtered(x, h), args)
    args = arguments("cpu")
    close(traced(*args), reference(*args))
    y = filtered(*(it.detach().to("meta") for it in args))
    assert y.is_meta and y.shape == (3, 6)


def test_autocast_leaves_a_kernel_its_types(device):
    layer, x = torch.nn.Linear(6, 6, device=device), torch.randn(3, 6, device=device)
    results = []
    for rfft in (fftsmith.fft.rfft, lambda y: torch.fft.rfft(y.float())):
        with torch.autocast(device, torch.bfloat16):
            spectrum = rfft(layer(x))
        results.append((spectrum, torch.autograd.grad(spectrum.abs().sum(), layer.weight)))
    close(*results)


def test_both_passes_are_captured_in_a_cuda_graph(device):
    if device == "cpu":
        pytest.skip("only a GPU has graphs")
    samples = arguments(device)
    graphed = torch.cuda.make_graphed_callables(lambda x, h: filtered(x, h), samples)
    args = arguments(device)
    close(with_gradients(graphed, *args), with_gradients(reference, *args))
