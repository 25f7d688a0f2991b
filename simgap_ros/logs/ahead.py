"""Read and clean a log in a second process, while the first works on the batch before."""

from __future__ import annotations

from collections.abc import Iterator

from simgap_ros.errors import LogError
from simgap_ros.forked import Forked
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples


class ReadAhead:
    """One pass of `log.samples(arm)`, with what the log says of it."""

    def __init__(self, log: Log, arm: Arm) -> None:
        self.progress, self.count = 0.0, 0
        self.warnings: tuple[str, ...] = ()  # once the pass has ended
        batches = log.samples(arm)

        def read(_: None) -> object:
            batch = next(batches, None)
            return batch, log.progress, log.count, log.warnings if batch is None else ()

        died = LogError("The process that read the log has died.", "Check the free memory.")
        self._reader = Forked(read, died)
        self._reader.call()

    def samples(self) -> Iterator[Samples]:
        while True:
            batch, self.progress, self.count, self.warnings = self._reader.result()
            if batch is None:
                return
            self._reader.call()
            yield batch

    def close(self) -> None:
        self._reader.close()
