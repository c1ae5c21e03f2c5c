"""The backend for `torch.compile`, against eager PyTorch."""

import logging
import re
import runpy
from importlib.metadata import EntryPoint

import pytest
from common import ROOT

from fftsmith._native import kernels_compiled

torch = pytest.importorskip("torch")
fft, functional, close = torch.fft, torch.nn.functional, torch.testing.assert_close
pytestmark = pytest.mark.filterwarnings("ignore:Torchinductor does not support")


def compiled(function, **options):
    from fftsmith.torch import backend

    return torch.compile(function, backend=backend, fullgraph=True, **options)


@pytest.fixture
def without_inductor(monkeypatch):
    """Runs the rewritten graph as it is. Inductor takes seconds for each."""
    monkeypatch.setattr("torch._inductor.compile", lambda module, inputs, options: module)


def noise(device, *shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, device=device, requires_grad=True)


def step(function, args):
    results = function(*args)
    results = results if isinstance(results, tuple) else (results,)
    loss = sum((it * it + it).real.sum() for it in results)
    gradients = torch.autograd.grad(loss, args, allow_unused=True)
    return results, [it.requires_grad for it in results], gradients


def check(function, *args, ours=None):
    """The values and the gradients are eager's, and PyTorch runs no transform."""
    ours = ours or compiled(function)
    close(step(ours, args), step(function, args))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        step(ours, args)
    assert not [it.name for it in profile.events() if it.name.startswith("aten::_fft")]


def spectral_layer(x, weights):
    spectrum = fft.rfft2(x)
    out = torch.zeros_like(spectrum)
    out[:, :, :2, 1:3] = torch.einsum("bixy,ioxy->boxy", spectrum[:, :, :2, 1:3], weights)
    out *= 2
    return functional.gelu(fft.irfft2(out, x.shape[-2:]) + x)


def test_a_layer_between_others_with_a_new_batch_size(device, caplog):
    def model(x, weights):
        return spectral_layer(x.softmax(-1), weights).cumprod(-1)

    caplog.set_level(logging.INFO, "fftsmith")
    ours, weights = compiled(model), noise(device, 3, 3, 2, 2, dtype=torch.complex128)
    check(model, noise(device, 4, 3, 6, 8), weights, ours=ours)
    assert caplog.text.count("fused ") == 1
    assert "softmax to Inductor: fftsmith has no rule" in caplog.text
    before = kernels_compiled()
    check(model, noise(device, 12, 3, 6, 8), weights, ours=ours)
    assert kernels_compiled() == before


NEIGHBOURS = [
    lambda y: y.relu() + y.sigmoid() + functional.silu(y) + y.clamp(-1, 0) + y.clamp(min=0),
    lambda y: functional.gelu(y, approximate="tanh") / (y.abs() + 1).rsqrt() - 2**y,
    lambda y: torch.where(y > 0, y.exp(), y.cos()).mean(0, keepdim=True).amax(-1),
    lambda y: torch.maximum(y, y.flip(1)).roll(2, 1).T.flatten().unsqueeze(0).squeeze(0),
    lambda y: torch.cat([y, torch.stack([y[0], y[1]]) * 2]).permute(1, 0).reshape(-1, 5),
    lambda y: torch.view_as_real(torch.complex(y, y.sin()).conj().resolve_conj() * 1j).sum(),
    lambda y: torch.polar(y.exp(), y),
    lambda y: torch.view_as_complex(y.view(3, 4, 2)).angle().float().double(),
    lambda y: functional.pad(functional.pad(y, (2, 1), "circular"), (1, 0, 0, 2), value=3.0),
    lambda y: fft.ifftshift(fft.fftshift(functional.pad(y, (3, 2), "replicate"), 1)),
]


@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_neighbours_are_fused(device, neighbour, without_inductor, caplog):
    caplog.set_level(logging.INFO, "fftsmith")
    # The first column is exactly 0, where several of these have a kink.
    check(lambda x: neighbour(fft.fft(x).imag * torch.ones_like(x)), noise(device, 3, 8))
    assert caplog.text.count("left its neighbour") == 1


@pytest.mark.filterwarnings("ignore:.*(window|length of signal)")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hop_length": 3, "win_length": 7, "normalized": True},
        {"center": False, "onesided": False},
    ],
)
@pytest.mark.parametrize("length", [None, 30])
def test_short_time_transforms(device, options, length, without_inductor):
    def function(x, window):
        spectra = torch.stft(x, 12, window=window, return_complex=True, **options)
        return spectra, torch.istft(spectra * spectra, 12, window=window, length=length, **options)

    window = 1 + torch.rand(options.get("win_length", 12), dtype=torch.float64, device=device)
    check(function, noise(device, 2, 40), window.requires_grad_())


def test_views_writes_and_modes_mean_what_they_did(device, without_inductor):
    def aliased(x):
        y = fft.fft(x)
        row, column = y[0], y.mT[1]
        row.mul_(2)
        y[1] = 5
        return y, row, column

    def written_between(x):
        y = x * 1j
        z = fft.fft(y)
        y.sin_()
        return z + y

    def partly_without_gradients(x):
        y = fft.rfft(x)
        with torch.no_grad():
            z = fft.rfft(x * 2)
            y *= 2
        return y * z, z

    def viewed_as_eager_lays_it_out(x):
        spectra = torch.stft(x, 4, window=x[0, :4], return_complex=True)
        return spectra.cumsum(0), spectra.detach().mT.view(3, -1)

    for function in (
        aliased,
        written_between,
        partly_without_gradients,
        viewed_as_eager_lays_it_out,
    ):
        check(function, noise(device, 3, 8))


def test_a_write_that_is_left_to_inductor_comes_before_its_reader(device):
    def function(x, w):
        spectrum = fft.rfft((x.bfloat16() @ w.bfloat16()).float())
        level = spectrum.detach().abs().mean(0)
        spectrum[..., 0] = 0
        return fft.irfft(spectrum / (level + 1))

    # Whole numbers, whose products bfloat16 holds.
    args = [torch.randint(-2, 3, (n, 16), device=device).float().requires_grad_() for n in (4, 16)]
    close(step(compiled(function), args), step(function, args), rtol=0.02, atol=0.02)


def test_symbolic_lengths_are_guarded(device, without_inductor):
    def function(x, n):
        return fft.irfft(fft.rfft(x, 2 * x.shape[-1]), n)[:, : n // 2].reshape(x.shape[0] * 2, -1)

    ours = compiled(function, dynamic=True)
    for batch, length, n in [(3, 8, 12), (5, 8, 12), (5, 6, 12), (5, 6, 16)]:
        x = noise(device, batch, length)
        close(ours(x, n), function(x, n))


def test_what_cannot_be_taken_runs_as_before(device, without_inductor, caplog):
    def function(x):
        return fft.fft(x, out=torch.empty(3, 8, dtype=torch.complex128, device=device))

    x = noise(device, 3, 8).detach()
    close(compiled(function)(x), function(x))
    assert "left the transform" in caplog.text


def test_a_graph_without_transforms_goes_to_inductor_unchanged(monkeypatch):
    def function(x):
        y = x.exp()
        y += 1
        return y

    seen = []
    monkeypatch.setattr("torch._inductor.compile", lambda module, *_: seen.append(module) or module)
    torch.compiler.reset()
    compiled(function)(torch.ones(2))
    torch.compiler.reset()
    torch.compile(function, backend=lambda module, _: seen.append(module) or module)(torch.ones(2))
    assert seen[0].code == seen[1].code


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.S)
)
def test_the_manuals_examples_run(code, without_inductor, entry_point):
    if "import jax" in code:
        pytest.importorskip("jax")
    assert "assert" in code
    exec(code, {})


@pytest.fixture
def entry_point():
    """Registers the backend as the wheel's metadata do, unless that is installed."""
    (target,) = re.findall(
        r'^fftsmith = "(.*)"', (ROOT / "python/pyproject.toml").read_text(), re.M
    )
    torch.compiler.reset()
    if "fftsmith" not in torch.compiler.list_backends():
        torch._dynamo.register_backend(EntryPoint("", target, "").load(), "fftsmith")


def test_the_example_learns(without_inductor, entry_point, tmp_path):
    pytest.importorskip("matplotlib")
    example = runpy.run_path(str(ROOT / "python/examples/hologram.py"))
    ours, eager = example["main"](
        ["--size", "32", "--steps", "40", "--out", f"{tmp_path}/loss.png"]
    )
    assert ours[-1] < ours[0] / 10
    assert ours[:5] == pytest.approx(eager[:5], rel=1e-3)
    assert (tmp_path / "loss.png").stat().st_size > 0
