"""The formats that are read whole: NumPy's npz, MATLAB's files before 7.3, and workbooks."""

from __future__ import annotations

import csv
import io
import zipfile
from pathlib import Path

import numpy as np

from simgap_ros.errors import LogError
from simgap_ros.logs.tables.arrays import (
    SlicedTable,
    flattened,
    reading,
    require_library,
    require_room,
)
from simgap_ros.logs.tables.file import TableFile
from simgap_ros.logs.tables.lines import TextFile
from simgap_ros.logs.tables.naming import Naming
from simgap_ros.logs.tables.text import TextTable


def zipped(path: Path, sheet: str | None, naming: Naming) -> TableFile:
    with reading(path), zipfile.ZipFile(path) as archive:
        sizes = {each.filename: each.file_size for each in archive.infolist()}
        if not any(name.endswith(".npy") for name in sizes):
            if not {"[Content_Types].xml", "mimetype"} & set(sizes):
                raise LogError(f"{path} is an archive.", "Unpack it first.")
            require_room(path, sum(sizes.values()))
            return workbook(path, sheet, naming)
        kept = [name for name in sizes if name.endswith(".npy") and _is_plain(archive, name)]
        require_room(path, sum(sizes[name] for name in kept))
        if not kept:
            raise LogError(
                f"{path} holds only pickled objects or pictures, and nothing is unpickled.",
                "Save each signal as an array of numbers: np.savez(path, time=t, q=q, tau=tau).",
            )
        with np.load(path, allow_pickle=False) as arrays:
            found = {name.removesuffix(".npy"): arrays[name] for name in kept}
        return SlicedTable(path, flattened(found), naming)


def _is_plain(archive: zipfile.ZipFile, name: str) -> bool:
    """By its header alone, so that a camera's frames are never unpacked."""
    with archive.open(name) as file:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, _, kind = read(file)
    return len(shape) <= 2 and not kind.hasobject


def matlab(path: Path, naming: Naming) -> TableFile:
    from scipy.io import loadmat  # slow to import

    require_room(path, path.stat().st_size)
    with reading(path):
        return SlicedTable(path, flattened(loadmat(path, simplify_cells=True)), naming)


def workbook(path: Path, sheet: str | None, naming: Naming) -> TableFile:
    """The sheet that is named, or the first with a header, read as the text that it would save."""
    require_library("python_calamine")
    from python_calamine import CalamineWorkbook

    refusals = []
    with reading(path), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        for name in (name for name in book.sheet_names if sheet in (None, name)):
            text = io.StringIO()
            csv.writer(text).writerows(
                book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            )
            try:
                return TextTable(TextFile(path, text.getvalue().encode("utf-8-sig")), naming)
            except LogError as error:
                refusals.append(error)
    listed = f"Choose from {', '.join(book.sheet_names[:20])}."
    raise refusals[0] if refusals else LogError(f"{path} has no sheet '{sheet}'.", listed)
