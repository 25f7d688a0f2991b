"""One table of a log, in whatever format: headings, and batches of numbers under them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from simgap_ros.arrays import Array
from simgap_ros.logs.tables.columns import read_header
from simgap_ros.logs.tables.naming import Naming

PLAIN_HEADER = "time,q1,…,qn,tau1,…,taun"


class TableFile(ABC):
    dated = False  # its time is the time of day, and `first_row` holds the date
    first_row: Sequence[str] = ()
    first_unreadable = ""  # where, and why
    rate: float | None = None  # Hz, if the file gives one
    gripper_last = False  # its vectors may end on a gripper's entries

    def __init__(
        self, path: Path, header: Sequence[str], naming: Naming, quantity: str | None = None
    ) -> None:
        """`quantity` is what the file holds if its headings name only joints."""
        naming.require(path, header)
        self.path, self.header = path, header
        self.columns = read_header(naming.applied(header), quantity)
        self.joint_names: dict[int, str] = {}  # by column, where they stand apart from the headings
        self.warnings: dict[str, str] = {}
        self.progress = 0.0

    @abstractmethod
    def batches(self) -> Iterator[Array]:
        """Values with one column for each heading. A row that cannot be read is infinite."""
