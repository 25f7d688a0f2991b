"""Find a bag's files, by its metadata or else by their names, and open each by its contents."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from simgap_ros.errors import LogError
from simgap_ros.logs.bags import mcap, ros1, sqlite
from simgap_ros.logs.bags.storage import ZSTD_MAGIC, Storage, zstd
from simgap_ros.text import decode_text

_METADATA = "metadata.yaml"
_LARGEST_METADATA = 2_000_000  # bytes; it takes about 1 kB for each topic
_NAME = re.compile(r"(.*)\.(db3|mcap|bag)(\.zstd?|\.active)?", re.IGNORECASE)
_PARTS = [  # of a split recording: by newer rosbag2, by ROS 1, and by older rosbag2
    re.compile(r"(?P<part>\d+)_(?P<stem>.*?)_?\d{4}(_\d\d){2}-\d\d(_\d\d){2}"),
    re.compile(r"(?P<stem>.*?)_?\d{4}(-\d\d){5}_(?P<part>\d+)"),
    re.compile(r"(?P<stem>.*?)(_(?P<part>\d+))?"),
]
_MAGICS = (mcap.MAGIC, sqlite.MAGIC, ros1.MAGIC, ZSTD_MAGIC)
_BLOCK = 1 << 17  # bytes; Zstandard's own block, so that a cut loses no more than it must


class BagFiles(NamedTuple):
    files: list[Path]  # in the order of recording; none if the path is no bag
    warnings: tuple[str, ...] = ()


def bag_files(path: Path) -> BagFiles:
    if path.name == _METADATA:
        path = path.parent
    if not path.is_dir():
        is_bag = _NAME.fullmatch(path.name) or _head(path).startswith(_MAGICS)
        return BagFiles([path] if is_bag else [])
    present: dict[str, Path] = {}
    for file in sorted(path.iterdir()):
        if _NAME.fullmatch(file.name) and file.is_file() and file.name[0] != ".":
            # A crash while compressing leaves both forms; the plain one sorts first and is whole.
            present.setdefault(_plain_name(file.name), file)
    if not (path / _METADATA).is_file():
        return BagFiles(_by_name(path, present))
    listed = _listed(path / _METADATA)
    files = [present.get(_plain_name(name), path / name) for name in listed]
    missing = [file.name for file in files if not file.is_file()]
    if len(missing) == len(files):
        flaw = f"{_METADATA} names none of the files that are there, so they go by their names."
        return BagFiles(_by_name(path, present), (flaw,))
    others = [file.name for file in present.values() if file not in files]
    found = {
        f"Files that {_METADATA} lists are missing: {', '.join(missing[:10])}.": missing,
        f"Files that {_METADATA} does not list are left out: {', '.join(others[:10])}. "
        "If they belong to the bag, run `ros2 bag reindex`.": others,
    }
    warnings = tuple(text for text, names in found.items() if names)
    return BagFiles([file for file in dict.fromkeys(files) if file.is_file()], warnings)


def _listed(metadata: Path) -> list[str]:
    """The names of the files, without the folder that early versions put first."""
    try:
        with metadata.open("rb") as file:
            text = decode_text(file.read(_LARGEST_METADATA))
        content = yaml.load(text, yaml.BaseLoader)["rosbag2_bagfile_information"]
        return [name.replace("\\", "/").split("/")[-1] for name in content["relative_file_paths"]]
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def _plain_name(name: str) -> str:
    return re.sub(r"\.(zstd?|active)$", "", name, flags=re.IGNORECASE)


def _by_name(folder: Path, present: dict[str, Path]) -> list[Path]:
    parts = []
    for name, file in present.items():
        found = next(filter(None, (form.fullmatch(name.rpartition(".")[0]) for form in _PARTS)))
        parts.append((found["stem"], int(found["part"] or -1), file))
    stems = sorted({stem for stem, _, _ in parts})
    if len(stems) > 1 or len({part for _, part, _ in parts}) < len(parts):
        names = stems if len(stems) > 1 else list(present)
        raise LogError(
            f"{folder} holds several recordings: {', '.join(names[:10])}.",
            "Give one of their files, or put each recording in a folder of its own.",
        )
    return [file for _, _, file in sorted(parts)]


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
