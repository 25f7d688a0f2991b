"""Model files as XML that can be changed and written back with their comments and prefixes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.errors import ModelError
from simgap_ros.outputs import note_input
from simgap_ros.text import decode_text

MAX_BYTES = 20_000_000  # with all includes; the makers' files are below 100 kB
MAX_DEPTH = 200  # of elements; an MJCF nests one level per body
MAX_ELEMENTS = 200_000
MAX_BODIES = 2000

SMALLER = "Give a model of the arm alone."
_OURS = "simgap: "
_COMMENT = re.compile(r"<!--(.*?)(?:-->|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Document:
    root: Element
    header: tuple[str, ...] = ()  # the comments ahead of the root, such as a licence

    def text(self) -> str:
        comments = "".join(f"<!--{comment}-->\n" for comment in self.header)
        body = ElementTree.tostring(self.root, encoding="unicode")
        return f'<?xml version="1.0"?>\n{comments}{body}\n'


def read_text(path: Path) -> str:
    note_input(path)
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    check_size(len(content))
    try:
        return decode_text(content)
    except ValueError as error:
        raise ModelError(f"Cannot read {path}: {error}.", "Give a URDF or MJCF file.") from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ModelError(f"The model is larger than {MAX_BYTES // 10**6} MB.", SMALLER)


def parse(text: str) -> Document:
    """Parse as leniently as urdfdom and MuJoCo do: undeclared prefixes, and dashes in comments."""
    check_size(len(text))
    reader = _Reader()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.CommentHandler = reader.builder.data, reader.comment
    parser.EntityDeclHandler = _refuse_entity
    tidy = _COMMENT.sub(lambda match: f"<!--{_comment_text(match[1])}-->", text)
    try:
        parser.Parse(tidy.lstrip("\ufeff \t\r\n"), True)
    except (expat.ExpatError, UnicodeError) as error:
        raise ModelError(
            f"The model is not well-formed XML ({error}).", "Give a URDF or MJCF file."
        ) from error
    return Document(reader.builder.close(), tuple(reader.header))


def comment(text: str) -> Element:
    element: Element = ElementTree.Comment(_comment_text(f" {text} "))  # type: ignore[assignment]
    return element


def annotate(element: Element, text: str) -> None:
    """Put a comment of ours at the top of an element, in place of an earlier one."""
    element[:] = [child for child in element if not (child.text or "").startswith(f" {_OURS}")]
    prepend(element, comment(_OURS + text))


def prepend(parent: Element, child: Element) -> Element:
    """Make `child` the first of `parent`, indented like its siblings."""
    child.tail = parent.text
    parent.insert(0, child)
    return child


def words(numbers: ArrayLike) -> str:
    """Numbers as an attribute, with every digit."""
    return " ".join(repr(float(number) + 0.0) for number in np.ravel(numbers))


class _Reader:
    def __init__(self) -> None:
        self.builder = ElementTree.TreeBuilder(insert_comments=True)
        self.header: list[str] = []
        self._depth = self._elements = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._elements += 1
        if self._depth > MAX_DEPTH:
            raise ModelError(f"The model nests more than {MAX_DEPTH} elements deep.", SMALLER)
        if self._elements > MAX_ELEMENTS:
            raise ModelError(f"The model has more than {MAX_ELEMENTS} elements.", SMALLER)
        self.builder.start(tag, attributes)

    def end(self, tag: str) -> None:
        self._depth -= 1
        self.builder.end(tag)

    def comment(self, text: str) -> None:
        if self._depth:
            self.builder.comment(text)
        else:
            self.header.append(text)


def _comment_text(text: str) -> str:
    """XML allows neither two dashes in a comment nor one at its end."""
    return re.sub(r"-(?=-|\Z)", "- ", text)


def _refuse_entity(name: str, *_: object) -> None:
    raise ModelError(
        f"The model declares the XML entity '{name}'.", "Expand it first, with xmllint --noent."
    )
