"""From a model's text, in any format, to a self-contained source and its tree."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from simgap_ros.errors import ModelError
from simgap_ros.model.arm import Source
from simgap_ros.model.formats.document import parse
from simgap_ros.model.formats.urdf import read_urdf
from simgap_ros.model.tree import Tree

MAX_BODIES = 2000
_EXPAND = "Expand it with its arguments (xacro FILE name:=value > arm.urdf), and give that URDF."


def make_source(text: str, path: Path | None = None) -> Source:
    """Expand xacro and includes, so that the source's text alone gives the same arm later."""
    document = parse(text)
    if document.root.tag == "robot":
        return Source("urdf", _run_xacro(path) if _is_xacro(document.root) else text, path)
    if document.root.tag == "mujoco":
        from simgap_ros.model.formats.mjcf import standalone  # MuJoCo is slow to import

        folder = Path.cwd() if path is None else path.parent
        return Source("mjcf", standalone(document, folder).text(), path)
    raise ModelError(
        f"The model's root element is <{document.root.tag}>.",
        "Give a URDF (<robot>) or an MJCF (<mujoco>).",
    )


@lru_cache(maxsize=8)
def tree_of(source: Source) -> Tree:
    """The source's bodies. The result is shared: do not change it."""
    root = parse(source.text).root
    if len(root.findall("link") or root.findall("worldbody//body")) > MAX_BODIES:
        raise ModelError(
            f"The model has more than {MAX_BODIES} bodies.", "Give a model of the arm alone."
        )
    if source.format == "urdf":
        return read_urdf(root)
    from simgap_ros.model.formats.mjcf import read_mjcf

    return read_mjcf(root)


def _is_xacro(robot: Element) -> bool:
    """Expanded files often keep xacro's namespace, so look for its use."""
    return any(
        str(element.tag).startswith("xacro:")
        or (element.tag != "mesh" and any("${" in value for value in element.attrib.values()))
        for element in robot.iter()
    )


def _run_xacro(path: Path | None) -> str:
    # Xacro runs the expressions in a file, so text from a topic or a bag never reaches it.
    if path is None:
        raise ModelError("The robot description is xacro that was never expanded.", _EXPAND)
    try:
        import xacro
    except ImportError as error:
        raise ModelError("The model is xacro, and xacro is not installed.", _EXPAND) from error
    try:
        return str(xacro.process_file(str(path)).toprettyxml(indent="  "))
    except Exception as error:  # xacro passes on whatever an expression or a look-up raises
        reason = " ".join(str(error).split())
        raise ModelError(f"Xacro cannot expand the model: {reason}.", _EXPAND) from error
