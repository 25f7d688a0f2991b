"""An MJCF's own XML: the files that it refers to, and revisions written into it.

MuJoCo's writer would round the numbers, drop the comments and need every mesh.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model import inertia
from simgap_ros.model.formats.document import (
    MAX_BODIES,
    MAX_ELEMENTS,
    SMALLER,
    annotate,
    check_size,
    comment,
    parse,
    prepend,
    read_text,
    words,
)
from simgap_ros.model.poses import rotation_quaternion
from simgap_ros.model.tree import Body, Revision, walk

MAX_INCLUDES = 1000
MAX_INCLUDE_DEPTH = 20
STAND_IN_SIZE = 0.01  # m, of the tetrahedron that replaces a mesh

_FOLDER_SETTING = {
    "mesh": "meshdir",
    "hfield": "meshdir",
    "skin": "meshdir",
    "texture": "texturedir",
}
_TETRAHEDRON = np.vstack([np.zeros(3), np.eye(3)])
_JOINT_ATTRIBUTES = {"coulomb": "frictionloss", "viscous": "damping", "armature": "armature"}
# Elements from which MuJoCo builds as much as an attribute asks for.
_GROWING = (
    "replicate",
    "attach",
    "composite",
    "flexcomp",
    "hfield[@nrow]",
    "mesh[@builtin]",
    "numeric[@size]",
)


def gather(root: Element, folder: Path) -> list[Path]:
    """Inline the includes, and make the assets resolve from anywhere. Returns the XML files."""
    homes: dict[Element, Path] = {}
    files: list[Path] = []
    _inline(root, folder, (), homes, files)
    _merge_sections(root)
    for model in root.iterfind("asset/model[@file]"):
        files.append(_existing(model.attrib["file"], folder, homes.get(model, folder)))
        model.set("file", str(files[-1]))
    for asset, attribute in _references(root):
        compiler, setting = section(root, "compiler"), _FOLDER_SETTING[asset.tag]
        named = compiler.get(setting, compiler.get("assetdir", ""))
        compiler.set(setting, str(folder / named))
        if compiler.get("strippath") == "true":
            asset.set(attribute, Path(asset.attrib[attribute]).name)
        # MuJoCo also looks beside the included file that names the asset.
        beside = homes.get(asset, folder) / asset.attrib[attribute]
        if not _location(root, asset, attribute).is_file() and beside.is_file():
            asset.set(attribute, str(beside))
    return files


def can_grow(root: Element) -> bool:
    """Whether MuJoCo may build far more than the text holds. Refuses what plainly is too much."""
    bodies, elements = _replicated_size(root)
    if bodies > MAX_BODIES or elements > MAX_ELEMENTS:
        raise ModelError(
            f"The model is too large: with each <replicate> it has more than {MAX_BODIES} bodies "
            f"or {MAX_ELEMENTS} elements.",
            SMALLER,
        )
    return any(root.find(f".//{path}") is not None for path in _GROWING)


def make_relative(root: Element, folder: Path) -> None:
    """Refer to the assets from `folder`, so that the model can move together with them."""
    for compiler in root.iterfind("compiler"):
        for setting in set(_FOLDER_SETTING.values()) & set(compiler.attrib):
            compiler.set(setting, os.path.relpath(compiler.attrib[setting], folder))


def make_absolute(root: Element) -> None:
    """Give every asset its whole path, for a model that becomes part of another one."""
    for asset, attribute in _references(root):
        asset.set(attribute, str(_location(root, asset, attribute)))


def stand_in(root: Element, missing_only: bool, size: float = STAND_IN_SIZE) -> list[str]:
    """Replace assets by ones that need no file, keeping every name. Returns the files' names."""
    replaced = {
        asset: asset.attrib[attribute]
        for asset, attribute in _references(root)
        if not (missing_only and _location(root, asset, attribute).is_file())
    }
    for asset, file in replaced.items():
        kept = {"name": asset.get("name", Path(file).stem)}
        if asset.tag == "mesh":
            asset.attrib = kept | {"vertex": words(size * _TETRAHEDRON), "scale": "1 1 1"}
        elif asset.tag == "texture":
            flat = {"type": asset.get("type", "cube"), "builtin": "flat", "width": "1"}
            asset.attrib = kept | flat | {"height": "1"}
        elif asset.tag == "hfield":
            asset.attrib = kept | {"size": asset.get("size", ""), "nrow": "2", "ncol": "2"}
        else:
            next(parent for parent in root if asset in list(parent)).remove(asset)
        annotate(asset, f"stands in for {file}")
    return list(replaced.values())


def section(root: Element, tag: str) -> Element:
    """The last top-level element of this kind, whose settings win; added if there is none."""
    found = root.findall(tag)
    return found[-1] if found else prepend(root, Element(tag))


def _inline(
    parent: Element,
    folder: Path,
    trail: tuple[Path, ...],
    homes: dict[Element, Path],
    files: list[Path],
) -> None:
    children = []
    for child in parent:
        if child.tag != "include":
            homes[child] = trail[-1].parent if trail else folder
            _inline(child, folder, trail, homes, files)
            children.append(child)
            continue
        name = child.get("file", "")
        path = _existing(name, folder, trail[-1].parent if trail else folder)
        if path in trail or len(trail) >= MAX_INCLUDE_DEPTH or len(files) >= MAX_INCLUDES:
            raise ModelError(
                f"The includes loop at '{name}', nest more than {MAX_INCLUDE_DEPTH} deep, or "
                f"number more than {MAX_INCLUDES}.",
                "Include each file once.",
            )
        files.append(path)
        check_size(sum(file.stat().st_size for file in files))
        included = parse(read_text(path))
        _inline(included.root, folder, (*trail, path), homes, files)
        marks = [comment(line.strip()) for line in (f"included from {name}", *included.header)]
        for mark in marks:
            mark.tail = included.root.text
        children += [*marks, *included.root]
    parent[:] = children


def _replicated_size(element: Element) -> Array:
    """The numbers of bodies and of elements."""
    count = element.get("count", "").strip() if element.tag == "replicate" else ""
    copies = min(float(count), MAX_ELEMENTS + 1) if count.isdecimal() else 1.0
    size = sum(map(_replicated_size, element), np.array([element.tag == "body", 1.0]))
    return np.minimum(copies * size, MAX_ELEMENTS + 1)


def _merge_sections(root: Element) -> None:
    """MuJoCo merges repeated sections itself, but Pinocchio reads only one of each."""
    for tag in ("compiler", "worldbody"):
        found = root.findall(tag)
        if not found:
            continue
        # Pinocchio also reads in order, so settings go first and bodies after their defaults.
        kept = found[0] if tag == "compiler" else found[-1]
        kept.attrib = {key: value for element in found for key, value in element.items()}
        kept[:] = [child for element in found for child in element]
        root[:] = [element for element in root if element is kept or element.tag != tag]


def _existing(name: str, *folders: Path) -> Path:
    for folder in folders:
        if (folder / name).is_file():
            return (folder / name).resolve()
    raise ModelError(
        f"The model includes '{name}', which is not in {folders[0]}.",
        "Put the file there, or correct its path.",
    )


def _references(root: Element) -> Iterator[tuple[Element, str]]:
    """Each asset with the attribute that names its file; a cube texture has up to six."""
    for asset in root.findall("asset/*") + root.findall("deformable/skin"):
        if asset.tag in _FOLDER_SETTING:
            yield from ((asset, key) for key in list(asset.attrib) if key.startswith("file"))


def _location(root: Element, asset: Element, attribute: str) -> Path:
    folder = section(root, "compiler").get(_FOLDER_SETTING[asset.tag], "")
    return Path(folder) / asset.attrib[attribute]


def revise_mjcf(root: Element, revision: Revision) -> None:
    bodies = named_bodies(root)
    for name, parameters in revision.inertias.items():
        set_inertial(bodies[name], parameters)
    for name, values in revision.drives.items():
        _, joint = own_elements(bodies[name], "joint")[0]
        for field, value in values.items():
            joint.set(_JOINT_ATTRIBUTES[field], words(value))
    for name, label in revision.labels.items():
        annotate(bodies[name], label)


def add_frame(root: Element, name: str, parent: str, pose: Array) -> None:
    set_pose(SubElement(named_bodies(root)[parent], "body", name=name), pose)


def state_inertias(root: Element, top: Body) -> None:
    """Give `top` and all it carries an `<inertial>`: engines differ on what a geom weighs."""
    bodies = named_bodies(root)
    for body, _ in walk(top):
        if body.inertia[0] > 0.0 and not own_elements(bodies[body.name], "inertial"):
            set_inertial(bodies[body.name], body.inertia)


def named_bodies(root: Element) -> dict[str, Element]:
    """Every body by name. One without a name is called after its place in the file."""
    elements = [body for world in root.iterfind("worldbody") for body in world.iter("body")]
    taken = {body.get("name") for body in elements}
    bodies = {}
    for number, body in enumerate(elements, start=1):
        name = body.get("name") or f"body{number}"
        while not body.get("name") and name in taken:
            name += "_"
        bodies[name] = body
    return bodies


def set_pose(element: Element, pose: Array) -> None:
    element.set("pos", words(pose[:3, 3]))
    element.set("quat", words(rotation_quaternion(pose[:3, :3])))


def set_inertial(body: Element, parameters: Array) -> None:
    """As principal moments and axes: MuJoCo diagonalises a full tensor to six digits only."""
    for parent, old in own_elements(body, "inertial"):
        parent.remove(old)
    moments, axes = np.linalg.eigh(inertia.central_tensor(parameters))
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    attributes = {
        "mass": words(parameters[0]),
        "pos": words(inertia.centre_of_mass(parameters)),
        "quat": words(rotation_quaternion(axes)),
        "diaginertia": words(moments),
    }
    prepend(body, Element("inertial", attributes))


def own_elements(body: Element, tag: str) -> list[tuple[Element, Element]]:
    """A body's elements of one kind, each with its parent, which may be a `<frame>`."""
    found = [(body, element) for element in body.findall(tag)]
    return found + [pair for frame in body.findall("frame") for pair in own_elements(frame, tag)]
