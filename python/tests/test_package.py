"""The manual's examples, and what the extension module needs and exports."""

import re
import subprocess

import pytest
from common import ROOT

from fftsmith import _native

EXAMPLES = [
    pytest.param(code, id=f"{page}-{number}")
    for page in ("README.md", "docs/python.md")
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    )
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_examples_run(code):
    for name in {"cupy", "torch"} & set(re.findall(r"import (\w+)", code)):
        if not pytest.importorskip(name).cuda.is_available():
            pytest.skip(f"{name} finds no GPU")
    assert "assert" in code
    exec(code, {})


def inspect_module(*command):
    return subprocess.check_output([*command, _native.__file__], text=True)


def test_no_symbol_of_llvm_is_exported():
    names = inspect_module("nm", "--dynamic", "--defined-only", "--format=just-symbols").split()
    assert names == ["PyInit__native"]


def test_neither_llvm_nor_a_toolkit_is_linked():
    needed = re.findall(r"NEEDED.*\[(.*)\]", inspect_module("readelf", "--dynamic"))
    assert "libc.so.6" in needed
    assert not [name for name in needed if re.search("llvm|hip|cuda|python", name, re.I)]
