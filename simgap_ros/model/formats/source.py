"""From a model's text, in any format, to a self-contained source and its tree."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from simgap_ros.errors import ModelError
from simgap_ros.model.arm import Source
from simgap_ros.model.formats import mjcf_xml
from simgap_ros.model.formats.document import MAX_BODIES, SMALLER, parse, read_text
from simgap_ros.model.formats.urdf import read_urdf
from simgap_ros.model.tree import Tree

# For expanding a model. The makers' xacro files take about a second and 50 MB.
MAX_SECONDS = 8  # of CPU, so that a busy machine refuses no sound model
MAX_MEMORY = 2**30  # bytes
_MAX_WAIT = 60.0  # s on the clock, for an expansion that waits and does not compute
_EXPAND = "Expand it with its arguments (xacro FILE name:=value > arm.urdf), and give that URDF."
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as s; s.serve_expansion()"


def read_source(path: Path) -> Source:
    path = path.expanduser()
    try:
        text = read_text(path)
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {path}: {error.strerror}.", "Give a URDF or MJCF file."
        ) from error
    return make_source(text, path.resolve())


def make_source(text: str, path: Path | None = None) -> Source:
    """Expand xacro and includes, so that the source's text alone gives the same arm later."""
    document = parse(text)
    if document.root.tag == "robot":
        if not _is_xacro(document.root):
            return Source("urdf", text, path)
        # Xacro runs the expressions in a file, so text from a topic or a bag never reaches it.
        if path is None:
            raise ModelError("The robot description is xacro that was never expanded.", _EXPAND)
        return Source("urdf", _expand_within_limits("urdf", str(path)), path)
    if document.root.tag == "mujoco":
        mjcf_xml.gather(document.root, Path.cwd() if path is None else path.parent)
        if mjcf_xml.can_grow(document.root):
            return Source("mjcf", _expand_within_limits("mjcf", document.text()), path)
        from simgap_ros.model.formats.mjcf import standalone  # MuJoCo is slow to import

        return Source("mjcf", standalone(document).text(), path)
    raise ModelError(
        f"The model's root element is <{document.root.tag}>.",
        "Give a URDF (<robot>) or an MJCF (<mujoco>).",
    )


@lru_cache(maxsize=8)
def tree_of(source: Source) -> Tree:
    """The source's bodies. The result is shared: do not change it."""
    root = parse(source.text).root
    if len(root.findall("link") or root.findall("worldbody//body")) > MAX_BODIES:
        raise ModelError(f"The model has more than {MAX_BODIES} bodies.", SMALLER)
    if source.format == "urdf":
        return read_urdf(root)
    from simgap_ros.model.formats.mjcf import read_mjcf

    return read_mjcf(root)


def serve_expansion() -> None:
    """The child process of `_expand_within_limits`: JSON in, JSON out."""
    kind, given, seconds = json.load(sys.stdin)
    for limit, most in (("CPU", seconds), ("DATA", MAX_MEMORY), ("CORE", 0)):
        with suppress(ValueError):  # a stricter limit is in force already
            resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (most, most))
    try:
        text = _run_xacro(given) if kind == "urdf" else _build_mjcf(given)
        tree_of(Source(kind, text))
        answer = [text]
    except ModelError as error:
        answer = [error.cause, error.remedy]
    print("\n" + json.dumps(answer))  # a xacro file may have printed too


def _expand_within_limits(kind: str, given: str) -> str:
    """A few lines can expand without bound, in code that only ending its process can stop."""
    try:
        child = subprocess.run(
            [sys.executable, "-c", _CHILD, *sys.path],
            input=json.dumps([kind, given, MAX_SECONDS]).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves memory
            timeout=_MAX_WAIT,
            check=True,
        )
    except subprocess.SubprocessError as error:
        raise ModelError(
            f"The model is too large: expanding it takes more than {MAX_SECONDS} s or "
            f"{MAX_MEMORY // 2**30} GB.",
            f"Look for a macro or an element that multiplies itself. {SMALLER}",
        ) from error
    answer: list[str] = json.loads(child.stdout.splitlines()[-1])
    if len(answer) > 1:
        raise ModelError(*answer)
    return answer[0]


def _is_xacro(robot: Element) -> bool:
    """Expanded files often keep xacro's namespace, so look for its use."""
    return any(
        str(element.tag).startswith("xacro:")
        or (element.tag != "mesh" and any("${" in value for value in element.attrib.values()))
        for element in robot.iter()
    )


def _run_xacro(path: str) -> str:
    try:
        import xacro
    except ImportError as error:
        raise ModelError("The model is xacro, and xacro is not installed.", _EXPAND) from error
    try:
        return str(xacro.process_file(path).toprettyxml(indent="  "))
    except Exception as error:  # xacro passes on whatever an expression or a look-up raises
        if isinstance(getattr(error, "exc", None) or error, MemoryError):
            raise
        reason = " ".join(str(error).split())
        raise ModelError(f"Xacro cannot expand the model: {reason}.", _EXPAND) from error


def _build_mjcf(text: str) -> str:
    from simgap_ros.model.formats.mjcf import standalone

    return standalone(parse(text)).text()
