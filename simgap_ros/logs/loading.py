"""From logs to the rows that one fit needs, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simgap_ros.errors import SignalError
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import Diagnosis, diagnose, no_free_stretch
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows
from simgap_ros.signals.samples import Samples, join_samples

SEGMENTS_PER_LOG = 1_000_000_000  # so that `segment // SEGMENTS_PER_LOG` is the log's index
MOST_ROWS = 3000  # 150 s and 20 MB; by then the model's error dwarfs the noise
_BLOCK = 40  # rows that stay together when a longer log is thinned
_STRETCH = 30.0  # s that are diagnosed at once
_BETWEEN_LOGS = 10.0  # s, longer than residuals stay correlated


class LoadedRows(NamedTuple):
    rows: Rows
    conditioning: Conditioning  # that of the first log
    warnings: tuple[str, ...]


def load_rows(
    logs: Sequence[Log],
    arm: Arm,
    conditioning: Conditioning | None = None,
    progress: Callable[[float], None] | None = None,
    watch: Callable[[Rows], None] = lambda rows: None,
) -> LoadedRows:
    """The rows of all logs, in rising time. Each log is diagnosed by itself.

    `conditioning` is what to expect, and holds wherever a log does not contradict it. `watch`
    gets every batch of rows, also those that are thinned away.
    """
    kept, warnings, offset = Thinner(), [], 0.0
    applied: list[Conditioning] = []
    for index, log in enumerate(logs):
        diagnosis = diagnose_log(log, arm, conditioning or (applied[0] if applied else None))
        own = diagnosis.conditioning
        builder = RowBuilder(arm, own, index * SEGMENTS_PER_LOG)
        for samples in log.samples(arm):
            rows = builder.push(samples)
            rows = replace(rows, time=rows.time + offset, ready=rows.ready + offset)
            watch(rows)
            kept.add(rows)
            if progress is not None:
                progress((index + log.progress) / len(logs))
        offset += float(np.ceil(samples.time[-1])) + _BETWEEN_LOGS
        applied.append(own)
        where = f"{log.path.name}: " if len(logs) > 1 else ""
        remarks = (*log.warnings, *diagnosis.notes, *diagnosis.warnings)
        warnings += [where + remark for remark in remarks]
    if kept.stride > 1:
        warnings.append(
            f"To bound the memory, one in {kept.stride} stretches of {_BLOCK * ROW_PERIOD:g} s is "
            "used, spread evenly. Choose a part with --start and --end to use all of it."
        )
    return LoadedRows(kept.rows(), applied[0], tuple(warnings))


def diagnose_log(log: Log, arm: Arm, expected: Conditioning | None = None) -> Diagnosis:
    """That of the first stretch that decides everything, else of the one that decides most."""
    found, refusal = [], None
    for stretch in _stretches(log, arm):
        try:
            found.append(diagnose(arm, stretch, expected))
        except SignalError as error:
            refusal = refusal or error
            continue
        if found[-1].sign_decided and found[-1].timing_decided:
            break
    best = max(found, key=lambda each: (each.sign_decided, -each.timing_deviation), default=None)
    if best is None or (refusal is not None and not best.sign_decided):
        assert refusal is not None
        raise refusal
    return best


def _stretches(log: Log, arm: Arm) -> Iterator[Samples]:
    held: list[Samples] = []
    for samples in log.samples(arm):
        held.append(samples)
        if samples.time[-1] - held[0].time[0] >= _STRETCH:
            yield join_samples(held)
            held = []
    if held:
        yield join_samples(held)


class Thinner:
    """Keeps every row while they fit, then every second block, every fourth, and so on."""

    def __init__(self) -> None:
        self.stride = 1
        self._seen = 0
        self._parts: list[tuple[int, Rows]] = []
        self._count = 0

    def add(self, rows: Rows) -> None:
        blocks = (self._seen + np.arange(len(rows))) // _BLOCK
        self._seen += len(rows)
        for block in np.unique(blocks[blocks % self.stride == 0]):
            self._parts.append((int(block), rows[blocks == block]))
            self._count += len(self._parts[-1][1])
        while self._count > MOST_ROWS:
            self.stride *= 2
            self._parts = [part for part in self._parts if part[0] % self.stride == 0]
            self._count = sum(len(part) for _, part in self._parts)

    def rows(self) -> Rows:
        if not self._parts:
            raise no_free_stretch()
        if self.stride == 1:
            return join_rows([rows for _, rows in self._parts])
        return join_rows([replace(rows, segment=rows.segment + at) for at, rows in self._parts])
