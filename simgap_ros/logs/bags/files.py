"""Find a bag's files and open each by its contents. `metadata.yaml` is never needed."""

from __future__ import annotations

import re
from pathlib import Path

from simgap_ros.errors import LogError
from simgap_ros.logs.bags import mcap, ros1, sqlite
from simgap_ros.logs.bags.storage import ZSTD_MAGIC, Storage, zstd

_NAME = re.compile(r"(.*?)(?:_(\d+))?\.(db3|mcap|bag)(\.zstd?|\.active)?", re.IGNORECASE)
_MAGICS = (mcap.MAGIC, sqlite.MAGIC, ros1.MAGIC, ZSTD_MAGIC)
_BLOCK = 1 << 17  # bytes; Zstandard's own block, so that a cut loses no more than it must


def bag_files(path: Path) -> list[Path]:
    """The files in the order of recording; none if `path` is no bag."""
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path] if _NAME.fullmatch(path.name) or _head(path).startswith(_MAGICS) else []
    found: dict[tuple[str, int], Path] = {}
    for file in sorted(path.iterdir()):
        if (parts := _NAME.fullmatch(file.name)) and file.is_file() and file.name[0] != ".":
            # A crash while compressing leaves both forms; the plain one sorts first and is whole.
            found.setdefault((parts[1], int(parts[2] or -1)), file)
    stems = sorted({stem for stem, _ in found})
    if len(stems) > 1:
        raise LogError(
            f"{path} holds several recordings: {', '.join(stems[:10])}.", "Give one of their files."
        )
    return [found[key] for key in sorted(found)]


def open_storage(path: Path, scratch: Path) -> Storage | None:
    """None if the file is of no known kind. `scratch` names a file that may be created."""
    if _head(path).startswith(ZSTD_MAGIC):
        path = _decompressed(path, scratch.with_suffix(".plain"))
    head = _head(path)
    if head.startswith(mcap.MAGIC):
        return mcap.McapFile(path)
    if head.startswith(sqlite.MAGIC):
        return sqlite.SqliteFile(path, scratch)
    return ros1.Ros1File(path) if head.startswith(ros1.MAGIC) else None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _decompressed(path: Path, target: Path) -> Path:
    with zstd.open(path, "rb") as source, target.open("wb") as file:
        try:
            while block := source.read1(_BLOCK):
                file.write(block)
        except (EOFError, zstd.ZstdError):
            pass  # The reader of the plain file will find its end missing, and say so.
    return target
