"""How an earlier output is known: by its content, so also when it was copied or is years old."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

_SEARCHED = 1 << 20  # bytes at each end of a file
_WITH_A_TWIN = ("calibration", "edit", "run")


@dataclass(frozen=True)
class FileKind:
    name: str  # completes "... is not an earlier"
    mark: bytes  # a regular expression that these files match near one end, and no user's file does
    inside: str = ""  # for an output that is a whole tree: the file in it that bears the mark

    def describes(self, path: Path) -> bool:
        marked = path / self.inside
        if not marked.is_file():
            return False
        with marked.open("rb") as file:
            head = file.read(_SEARCHED)
            file.seek(max(len(head), marked.stat().st_size - _SEARCHED))
            return re.search(self.mark, head + file.read()) is not None


@dataclass(frozen=True)
class FolderKind:
    """The files of one run. Those of an earlier run that this one does not write are removed."""

    files: Mapping[str, FileKind]  # by name
    optional: Mapping[str, FileKind] = field(default_factory=dict)  # by glob; not from every run


def document(kind: str) -> FileKind:
    """A JSON file of `store.document`."""
    return FileKind(f"{kind} file", rb'"format":\s*"simgap/%b"' % kind.encode())


def report(kind: str) -> FileKind:
    """A page, by the end of its title. Those that come with a twin replace each other."""
    kind = kind.lower()
    alike = "|".join(_WITH_A_TWIN) if kind in _WITH_A_TWIN else kind
    return FileKind(f"{kind} report", rb"\| simgap (%b) report</title>" % alike.encode())


BASELINE = document("baseline")
CALIBRATION = document("calibration")
MODEL = FileKind("model written by simgap", rb"<!-- simgap: ")
TRACE = FileKind("trace", rb"\Atime,payload_mass,payload_mass_sd,")
RUN = FileKind("run record", rb'\A\{\s*"samples": \d+,\s*"dropped": ')

RESULTS = FolderKind(
    {
        "calibration.json": CALIBRATION,
        "twin.xml": MODEL,
        "twin.urdf": MODEL,
        "report.html": report("calibration"),
    },
    optional={"run.json": RUN, "validation.html": report("validation")},
)
