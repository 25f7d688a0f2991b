"""The files that an MJCF refers to: includes, meshes, textures and attached models."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simgap_ros.errors import ModelError
from simgap_ros.model.formats.document import (
    annotate,
    check_size,
    comment,
    parse,
    prepend,
    read_text,
    words,
)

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
