"""Writes include/fftsmith.h and include/fftsmith.f90 from the exported items of src/."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
MODULES = ["status", "devices", "transforms", "graphs", "builders", "layouts", "plans", "ranks"]
NOTICE = "The interface of fftsmith, which docs/c.md describes. c/bindings.py writes this file."

ITEM = re.compile(
    r"(?P<about>(?:^///.*\n)+)(?:"
    r"pub const (?P<constant>FFTSMITH_\w+): c_int = (?P<value>\d+);"
    r"|pub struct (?P<object>\w+)"
    r'|#\[unsafe\(no_mangle\)\]\nextern "C" fn (?P<function>\w+)'
    r"\((?P<parameters>[^)]*)\) -> (?P<result>[^{]+) \{)",
    re.MULTILINE,
)

# Each type of Rust, in C and in Fortran.
TYPES = {
    "c_int": ("int ", "integer(c_int)"),
    "i64": ("int64_t ", "integer(c_int64_t)"),
    "usize": ("size_t ", "integer(c_size_t)"),
    "f64": ("double ", "real(c_double)"),
    "Status": ("fftsmith_status ", "integer(c_int)"),
    "Value": ("fftsmith_value ", "integer(c_int64_t)"),
    "Address": ("void *", "type(c_ptr)"),
    "Source": ("const void *", "type(c_ptr)"),
    "Exchange": ("fftsmith_exchange ", "type(c_funptr)"),
    "*const c_char": ("const char *", "type(c_ptr)"),
    "Text": ("const char *", "character(kind=c_char)"),
}


# The length of each array that a function reads, by its name.
LENGTHS = {
    **dict.fromkeys(["lengths", "shape", "strides", "start", "stop"], "rank"),
    **dict.fromkeys(["input_strides", "output_strides"], "rank + 1"),
    "arguments": "count",
    "inputs": "input_count",
    "outputs": "output_count",
}


def type_name(rust: str) -> str:
    return "fftsmith" + re.sub("([A-Z])", r"_\1", rust).lower()


@dataclass
class Parameter:
    name: str
    type: str

    def split(self) -> tuple[str, tuple[str, str]]:
        """`Out`, `Room`, `List` or nothing, and the spellings of what that holds."""
        match = re.fullmatch(r"(Out|Room|List)<(.+)>", self.type)
        outer, inner = match.groups() if match else ("", self.type)
        if inner.startswith("Handle<"):
            return outer, (f"{type_name(inner[7:-1])} *", "type(c_ptr)")
        return outer, TYPES[inner]

    def in_c(self) -> str:
        outer, (inner, _) = self.split()
        if outer == "List":
            return (f"{inner}const *" if "*" in inner else f"const {inner}*") + self.name
        return inner + ("*" if outer else "") + self.name

    def in_fortran(self, *, wrapped: bool) -> str:
        """Its declaration. In a wrapper, text and arrays are Fortran's."""
        outer, (_, inner) = self.split()
        if self.type == "Text":
            plain = f"{inner}, intent(in) :: {self.name}(*)"
            return f"character(*), intent(in) :: {self.name}" if wrapped else plain
        if self.gives_text() and wrapped:
            return f"character(:), allocatable, intent(out) :: {self.name}"
        how = {
            "": "value :: {}",
            "Out": "intent(out) :: {}",
            "Room": "intent(out) :: {}(*)",
            "List": "intent(in), optional" + (", contiguous :: {}(:)" if wrapped else " :: {}(*)"),
        }
        return f"{inner}, {how[outer].format(self.name)}"

    def gives_text(self) -> bool:
        return self.type == "Out<*const c_char>"


def parameters(item: re.Match[str]) -> list[Parameter]:
    pairs = (part.split(":") for part in item["parameters"].split(",") if part.strip())
    return [Parameter(name.strip(), kind.strip()) for name, kind in pairs]


def comment(rust: str, mark: str) -> list[str]:
    paragraphs = re.sub(r"(?m)^//[/!] ?", "", rust).strip().split("\n\n")
    filled = f"\n{mark}\n".join(
        textwrap.fill(it, 100, initial_indent=f"{mark} ", subsequent_indent=f"{mark} ")
        for it in paragraphs
    )
    return filled.split("\n")


def sources() -> Iterator[tuple[str, list[re.Match[str]]]]:
    """Each module's opening comment, and its items."""
    for module in MODULES:
        text = (HERE / "src" / f"{module}.rs").read_text()
        yield "".join(re.findall(r"(?m)^//!.*\n", text)), list(ITEM.finditer(text))


def listed(start: str, items: list[str], end: str, joint: str = "") -> list[str]:
    """A list in as few lines as fit, each but the last of which ends with `joint`."""
    text = ", ".join(it.replace(" ", "\0") for it in items) + end
    indent = " " * (len(start) - len(start.lstrip()) + 4)
    lines = textwrap.wrap(
        start.replace(" ", "\0") + text, 96, subsequent_indent=indent, break_long_words=False
    )
    return [it.replace("\0", " ") for it in [*(it + joint for it in lines[:-1]), lines[-1]]]


def header() -> str:
    types: list[str] = []
    body: list[str] = []
    for about, items in sources():
        body += ["// " + "-" * 97, *comment(about, "//"), ""]
        for item in items:
            lines = types if item["object"] else body
            lines += comment(item["about"], "//")
            if item["object"]:
                name = type_name(item["object"])
                lines += [f"typedef struct {name} {name};"]
            elif item["constant"]:
                lines += [f"#define {item['constant']} {item['value']}"]
            else:
                start = f"{TYPES[item['result']][0]}{item['function']}("
                lines += listed(start, [it.in_c() for it in parameters(item)] or ["void"], ");")
            lines += [""]
    template = (HERE / "packaging" / "fftsmith.h.in").read_text()
    return f"// {NOTICE}\n\n" + template.replace("@ITEMS@\n", "\n".join(types + body) + "\n")


def procedure(item: re.Match[str], name: str, indent: str, *, wrapped: bool) -> list[str]:
    """The first lines of a Fortran function."""
    given = parameters(item)
    end = ") result(status)" if wrapped else f') bind(c,\0name="{item["function"]}") result(status)'
    lines = listed(f"{indent}function {name}(", [it.name for it in given], end, " &")
    result = TYPES[item["result"]][1]
    if wrapped and item["result"] != "Status":
        result = "character(:), allocatable"
    inner = [it.in_fortran(wrapped=wrapped) for it in given] + [f"{result} :: status"]
    return lines + [f"{indent}  {it}" for it in ([] if wrapped else ["import"]) + inner]


def wrapper(item: re.Match[str], inner: str) -> list[str]:
    """A function that converts text on its way to and from C, and checks the lengths of arrays."""
    given = parameters(item)
    lines = procedure(item, item["function"], "  ", wrapped=True)
    texts = [it.name for it in given if it.gives_text()]
    lines += [f"    type(c_ptr) :: {it}_in_c" for it in texts]
    lists = [it.name for it in given if it.type.startswith("List")]
    give_up = "    if (status /= FFTSMITH_OK) return"
    if "inputs" in lists:
        counts = item["function"].rsplit("_", 1)[0] + "_counts"
        lines += ["    integer(c_int) :: input_count, output_count"]
        lines += [f"    status = {counts}(plan, input_count, output_count)", give_up]
    for it in lists:
        check = f'fftsmith_check_length("{it}", size({it}), {LENGTHS[it]})'
        lines += [f"    if (present({it})) then", f"      status = {check}"]
        lines += ["  " + give_up, "    end if"]
    arguments = [
        f"trim({it.name}) // c_null_char"
        if it.type == "Text"
        else it.name + ("_in_c" if it.gives_text() else "")
        for it in given
    ]
    if item["result"] == "Status":
        lines += listed(f"    status = {inner}(", arguments, ")", " &")
    else:
        lines += [f"    status = from_c({inner}())"]
    lines += [f"    if (status == FFTSMITH_OK) {it} = from_c({it}_in_c)" for it in texts]
    return [*lines, "  end function", ""]


def fortran_module() -> str:
    declarations, wrappers = [], []
    for item in (item for _, items in sources() for item in items if not item["object"]):
        if name := item["constant"]:
            declarations += [f"  integer(c_int), parameter, public :: {name} = {item['value']}"]
            continue
        name = item["function"]
        converted = any(
            it.type.startswith(("Text", "List")) or it.gives_text() for it in parameters(item)
        )
        inner = f"c_{name}" if converted or item["result"] != "Status" else name
        declarations += ["", f"  public :: {name}", "  interface"]
        declarations += procedure(item, inner, "    ", wrapped=False)
        declarations += ["    end function", "  end interface"]
        wrappers += wrapper(item, inner) if inner != name else []
    template = (HERE / "packaging" / "fftsmith.f90.in").read_text()
    text = template.replace("@DECLARATIONS@", "\n".join(declarations))
    return f"! {NOTICE}\n" + text.replace("@WRAPPERS@", "\n".join(wrappers))


def files() -> dict[Path, str]:
    return {HERE / "include/fftsmith.h": header(), HERE / "include/fftsmith.f90": fortran_module()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
