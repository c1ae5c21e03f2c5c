"""The manual's examples, and what the extension module needs and exports."""

import graphlib
import json
import re
import subprocess

import numpy as np
import pytest
from common import ROOT, run_python

import fftsmith
from fftsmith import _native

EXAMPLES = [
    pytest.param(code, id=f"{page}-{number}")
    for page in ("README.md", "docs/python.md", "docs/numpy.md", "docs/signal.md")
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


def test_the_disk_cache_serves_another_process_and_warns_of_damage(tmp_path):
    def transform(compiled):
        code = "assert fftsmith.fft.fft([1, 1])[0] == 2\n"
        code += f"assert fftsmith._native.kernels_compiled() == {compiled}"
        return run_python(code, FFTSMITH_CACHE_DIR=str(tmp_path))

    assert transform(compiled=1) == transform(compiled=0) == ""
    for entry in tmp_path.rglob("*"):
        if entry.is_file():
            entry.write_bytes(entry.read_bytes()[:-1])
    assert "WARN" in transform(compiled=1)


def inspect_module(*command):
    return subprocess.check_output([*command, _native.__file__], text=True)


def test_no_symbol_of_llvm_is_exported():
    names = inspect_module("nm", "--dynamic", "--defined-only", "--format=just-symbols").split()
    assert names == ["PyInit__native"]


def test_neither_llvm_nor_a_toolkit_is_linked():
    needed = re.findall(r"NEEDED.*\[(.*)\]", inspect_module("readelf", "--dynamic"))
    assert "libc.so.6" in needed
    assert not [name for name in needed if re.search("llvm|hip|cuda|python", name, re.I)]


def test_every_operation_of_the_language_has_a_function_or_an_operator():
    schema = json.loads((ROOT / "docs/plan.schema.json").read_text())
    operations = set(schema["$defs"]["node"]["properties"]["op"]["enum"])
    operators = {"div", "eq", "ge", "gt", "le", "lt", "mul", "ne", "neg", "slice", "sub"}
    # In Python, an extent is in `shape` already.
    assignments = {"extent", "add_along_axis", "scatter", "scatter_add", "set_slice"}
    functions = {*fftsmith.__all__, *fftsmith.fft.__all__, *np.__all__}
    assert operations - functions == operators | assignments
    assert all(hasattr(fftsmith, name) for name in fftsmith.__all__)


def test_the_extensions_files_import_in_one_direction():
    def imports(path):
        lists = re.findall(r"crate::(\w+|\{[^}]*\})", path.read_text())
        return {name for text in lists for name in re.findall(r"\w+", text)}

    files = {path.stem: imports(path) for path in (ROOT / "python/src").rglob("*.rs")}
    assert set(graphlib.TopologicalSorter(files).static_order()) == set(files)
