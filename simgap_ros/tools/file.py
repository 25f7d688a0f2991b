"""Read a tool file: YAML with `mass`, `com` and `inertia` in the flange frame, or Desk's JSON."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from math import isclose
from pathlib import Path

import numpy as np
import yaml

from simgap_ros import outputs
from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.model.inertia import TENSOR_NAMES
from simgap_ros.text import decode_text
from simgap_ros.tools.bodies import make_tool
from simgap_ros.twin.tool import BARE, Tool

LARGEST_FILE = 64 * 2**10  # bytes; a tool takes three lines
_EXAMPLE = (
    "Write it as: mass: 0.8, com: [0, 0, 0.06] and inertia: [0.002, 0.002, 0.001], a line each."
)
_SPELLINGS = {
    **dict.fromkeys(["center_of_mass", "centre_of_mass", "centerofmass"], "com"),
    "inertia_tensor": "inertia",
}
# Other keys are notes, but these would change what the figures mean.
_UNSUPPORTED = ("unit", "units", "frame", "origin", "rpy", "quat", "pos", "scale", "<<")
_LIKE_INERTIA = re.compile(r"inert|tensor|moment|^(moi|[ij]_?[xyz]{0,2})$")
LONGEST_NAME = 64
_LONGEST_VALUE = 2000  # characters; matching a longer one takes quadratic time
_MASS_UNITS = {"": 1.0, "kg": 1.0, "g": 1e-3}
_LENGTH_UNITS = {"": 1.0, "m": 1.0, "cm": 1e-2, "mm": 1e-3}
_INERTIA_UNITS = {"": 1.0, "kgm2": 1.0, "kgcm2": 1e-4, "kgmm2": 1e-6, "gcm2": 1e-7, "gmm2": 1e-9}

_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*([a-z].*)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_LOOKALIKES = str.maketrans(
    {"−": "-", "–": "-", "“": "", "”": "", "‘": "", "’": "", '"': "", "'": ""}
)


def read_tool(path: Path | str) -> Tool:
    """The tool, named by the file's `name`, else after the file."""
    path = Path(path).expanduser()
    try:
        return _tool(_top_level(_as_yaml(tool_text(path))), path.stem)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem, remedy = f"line {line} is not YAML ({error.problem})", _EXAMPLE
    except (ValueError, OverflowError, RecursionError, yaml.YAMLError) as error:
        problem, remedy = str(error), _EXAMPLE
    except OSError as error:
        problem, remedy = error.strerror or str(error), "Give the path of a YAML tool file."
    except InputError as error:
        raise InputError(f"{path}: {error.cause}", error.remedy) from error
    raise InputError(f"Cannot use the tool file {path}: {problem}.", remedy)


def usable_name(text: str) -> str:
    """The nearest name that a tool may have: "gripper (1)" gives "gripper 1"."""
    kept = re.sub(
        r"[ ]*[^\w .+-][^\w.+-]*", " ", unicodedata.normalize("NFC", text[:_LONGEST_VALUE])
    )
    name = kept.lstrip(" .+-")[:LONGEST_NAME].rstrip() or "tool"
    return f"{name} tool" if name.lower() == BARE else name


def resolve_mounted(mounted: str) -> Array | None:
    """The setting `mounted` as ten parameters in the flange frame; None asks for an estimate."""
    if not mounted.strip():
        return None
    if mounted.strip().lower() == BARE:
        return np.zeros(10)
    if not Path(mounted).expanduser().exists():
        raise InputError(
            f"The tool '{mounted}' is no file.", f"Give '{BARE}', or the path of a tool file."
        )
    return read_tool(mounted).parameters


def tool_text(path: Path) -> str:
    """Raises OSError, or ValueError for a file that is too large."""
    outputs.note_input(path)
    with path.open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise ValueError(f"it is larger than {LARGEST_FILE // 2**10} kB")
    return decode_text(data)


def _as_yaml(text: str) -> str:
    text = "\n".join(text.rstrip("\x1a").replace("\xa0", " ").expandtabs(4).splitlines())
    text = re.sub(r"(?m)^(```\w*| *//.*)$", "", text)  # a Markdown fence, or a comment in JSON
    return re.sub(r"(?m)^( *\w+) *[:=](?=\S| +\S)", r"\1: ", text)  # mass:0.8 and mass = 0.8


def _top_level(text: str) -> dict[str, yaml.Node]:
    # Nodes keep the text as typed: YAML's own rules read 1e-3 as a word, and 015 as 13.
    entries = _entries(yaml.compose(text, yaml.BaseLoader))
    if len(entries) == 1 and isinstance(only := next(iter(entries.values())), yaml.MappingNode):
        return _entries(only)
    return entries


def _entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise ValueError("it has no lines of the form 'key: value'")
    entries: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"the key on line {key.start_mark.line + 1} is not a word")
        name = re.sub(r"[\s-]+", "_", key.value.strip().lower())
        name = _SPELLINGS.get(name, name)
        if name in entries:
            raise ValueError(f"'{name}' comes a second time on line {key.start_mark.line + 1}")
        entries[name] = value
    return entries


def _tool(entries: dict[str, yaml.Node], default_name: str) -> Tool:
    for key in entries:
        if key in _UNSUPPORTED or (key in TENSOR_NAMES and "inertia" in entries):
            raise ValueError(f"'{key}' is not understood here; all is in the flange frame")
    if flat := [(key, entries.pop(key)) for key in TENSOR_NAMES if key in entries]:
        pairs = [(yaml.ScalarNode("", key), value) for key, value in flat]
        entries["inertia"] = yaml.MappingNode("", pairs, flat[0][1].start_mark)
    others = sorted(set(entries) - {"mass", "com", "inertia", "name"})
    # A misspelt inertia must not pass for a note, and leave a point mass.
    meant = get_close_matches("inertia", others, cutoff=0.75) or any(
        map(_LIKE_INERTIA.search, others)
    )
    for key in ("mass", "com", *(["inertia"] if meant else [])):
        if key not in entries:
            raise ValueError(f"'{key}' is missing" + (f", and it has {others}" if others else ""))
    named = entries.get("name")
    name = usable_name((isinstance(named, yaml.ScalarNode) and named.value) or default_name)
    mass = _number(entries["mass"], _MASS_UNITS)
    if mass == 0.0 and "transformation" in entries:  # Desk's file for no end effector
        return Tool(name, np.zeros(10))
    return make_tool(
        name,
        mass,
        _numbers(entries["com"], ("x", "y", "z"), _LENGTH_UNITS),
        _inertia(entries["inertia"]) if "inertia" in entries else np.zeros(3),
    )


def _inertia(node: yaml.Node) -> list[float]:
    units = _INERTIA_UNITS
    nested = isinstance(node, yaml.SequenceNode) and any(
        isinstance(row, yaml.SequenceNode) for row in node.value
    )
    rows = node.value if nested else [node]
    values = [value for row in rows for value in _numbers(row, TENSOR_NAMES, units)]
    if len(values) != 9:
        return values
    upper, lower = ([values[i] for i in side] for side in ((1, 2, 5), (3, 6, 7)))
    if not all(map(partial(isclose, abs_tol=1e-12), upper, lower)):
        raise ValueError("the inertia's matrix is not symmetric")
    return [values[i] for i in (0, 4, 8, 1, 2, 5)]


def _numbers(node: yaml.Node, names: Sequence[str], units: Mapping[str, float]) -> list[float]:
    """A list, or a mapping of `names`, of which those after the third may be left out."""
    if isinstance(node, yaml.MappingNode):
        given = _entries(node)
        if not set(names[:3]) <= set(given) <= set(names):
            found, line = ", ".join(given), node.start_mark.line + 1
            raise ValueError(f"from line {line} it has {found}, and needs {', '.join(names[:3])}")
        return [_number(given[name], units) if name in given else 0.0 for name in names]
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        return [_number(item, units) for item in node.value]
    start, end = node.start_mark, node.end_mark
    typed = str(start.buffer)[start.index : end.index]
    words = _typed_items(node.value if isinstance(node, yaml.ScalarNode) else typed)
    return [_number(yaml.ScalarNode("", word, start), units) for word in words]


def _number(node: yaml.Node, units: Mapping[str, float]) -> float:
    try:
        if not isinstance(node, yaml.ScalarNode):
            raise ValueError("one number is expected")
        return _typed_number(node.value, units)
    except ValueError as error:
        raise ValueError(f"on line {node.start_mark.line + 1}, {error}") from None


def _typed_number(text: str, units: Mapping[str, float]) -> float:
    """In SI, from text with a unit or a decimal comma. Raises ValueError where it is in doubt."""
    found = _NUMBER.fullmatch(_plain(text))
    if found is None:
        raise ValueError(f"'{text}' is not a number")
    digits, unit = found[1], re.sub(r"[\s*.·^]", "", found[2] or "")
    if unit not in units:
        raise ValueError(f"the unit of '{text}' is not one of {', '.join(filter(None, units))}")
    if re.match(r"[+-]?0\d", digits):
        raise ValueError(f"'{text}' starts with a zero, as if a decimal comma had split a number")
    if units[unit] != 1.0 and "," in digits and _THOUSANDS.fullmatch(digits):
        raise ValueError(f"the comma in '{text}' may mark decimals or thousands")
    return float(digits.replace(",", ".")) * units[unit]


def _typed_items(text: str) -> list[str]:
    """The items of a list. A comma is a decimal mark only where something else separates them."""
    text = _plain(re.sub(r"#.*", "", text)).strip("[]() ,;\t\n")
    if ";" in text:
        return text.split(";")
    spaced = re.split(r"\s*,\s+|\s+,\s*|\s+(?=[-+.\d])", text)
    if "." not in text and len(spaced) > 1:
        return spaced
    return [item for part in spaced for item in part.split(",")]


def _plain(text: str) -> str:
    if len(text) > _LONGEST_VALUE:
        raise ValueError(f"a value is longer than {_LONGEST_VALUE} characters")
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).lower().strip()
