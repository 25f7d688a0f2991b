"""A designed motion against a random one of the same length and limits."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.study.bench import Bench
from benchmarks.study.table import Line, tally
from rigs.rematch import rematch
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.study import DURATION

_CASES = 12  # on each arm


def run(bench: Bench) -> Iterator[Line]:
    seeds = bench.rng("designed").integers(2**20, size=bench.count(_CASES))
    arms = [load_arm(preset, "motor") for preset in ("fr3", "iiwa14")]
    cases = (rematch(arm, DURATION, int(seed)) for arm in arms for seed in seeds)
    tied = [case for case in cases if case is not None]
    yield Line(
        "Ties broken by a designed motion; by a random one",
        "",
        f"{tally([case.designed for case in tied])}; {tally([case.random for case in tied])}",
        "one that the random motion leaves",
        any(case.designed and not case.random for case in tied),
    )
