"""The drop-in libraries have every function of the real headers, with its parameters."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from installed import DROP_INS

SOURCE = Path(__file__).parents[2] / "dropins/src"


def kind_in_c(parameter, handle):
    if re.search(r"[*\[]|Stream_t|rocfft_(plan|execution_info|field|brick)", parameter):
        return "word"
    for pattern, kind in [("Handle", handle), ("long long|size_t", "word"), ("double ", "real")]:
        if re.search(pattern, parameter):
            return kind
    return "int"


def kind_in_rust(parameter, handle):
    kinds = {"int": "int", "c_int": "int", "f64": "real", "Handle": handle}
    return kinds.get(parameter.split(":", 1)[1].strip(), "word")


def ours(files, handle):
    """The kinds of the parameters of each function in `export!`."""
    text = "".join((SOURCE / it).read_text() for it in files)
    found = dict(re.findall(r"(?m)^ +\$?\(?\$?(\w+)\(((?:\s*\w+: [^)]*)?)\) \{", text))
    for integer, plain, typed in re.findall(
        r"batched!\(\$prefix, (\w+), [^,]+, (\w+),? ?(\w*)", text
    ):
        found |= {plain: found["name"].replace("$int", integer), typed: found["typed"]}
    return {
        name: [kind_in_rust(it, handle) for it in parameters.split(",") if it.strip()]
        for name, parameters in found.items()
    }


@pytest.mark.parametrize(
    ("library", "prefix", "files", "handle"),
    [
        ("libcufft.so.12", "cufft", ["entry_points.rs", "cufft.rs"], "int"),
        ("libhipfft.so.0", "hipfft", ["entry_points.rs", "hipfft.rs"], "word"),
        ("librocfft.so.0", "rocfft_", ["rocfft.rs"], "word"),
    ],
)
def test_signatures(library, prefix, files, handle):
    folders = os.environ.get("FFTSMITH_TEST_HEADERS", "/usr/local/cuda/include:/opt/rocm/include")
    names = [f"{prefix.strip('_')}{it}.h" for it in ("", "Xt")]
    headers = [
        it for folder in folders.split(":") for name in names for it in Path(folder).rglob(name)
    ]
    if not headers:
        pytest.skip(f"FFTSMITH_TEST_HEADERS has no {names[0]}")
    text = "".join(it.read_text() for it in headers)
    text = re.sub(
        r"(?s)/\*.*?\*/|//[^\n]*|#if(?: 0|def ROCFFT_BUILD_OFFLINE_TUNER).*?#endif", "", text
    )
    declared = re.findall(rf"\b{prefix}(\w+)\s*\(([^()]*)\);", text)
    symbols = subprocess.check_output(["nm", "--dynamic", DROP_INS / library], text=True)
    defined = ours(files, handle)
    assert len(declared) > 25
    for name, parameters in declared:
        assert re.search(rf" T {prefix}{name}\b", symbols), name
        theirs = [kind_in_c(it, handle) for it in parameters.split(",") if it.strip()]
        assert defined[name] == theirs, name
