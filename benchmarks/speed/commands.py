"""Every command that needs no monitor, as a whole process, on a small input and a large one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from benchmarks.speed.figures import Figure, in_two_sizes
from benchmarks.speed.inputs import Inputs, both_sizes
from benchmarks.speed.offline import IN_A_CELL
from benchmarks.speed.processes import cost_of
from benchmarks.speed.stream import ROBOT

Words = Sequence[object]
_ARM = ("--robot", ROBOT)

# By the command's name. These are timed against `rosbags` decoding a bag of the same length.
ON_BAGS: dict[str, Callable[[Inputs], Words]] = {
    "inspect": lambda i: (i.bare, *_ARM),
    "commission": lambda i: (i.bare, *_ARM, "--mounted", "bare", "--output", i.fresh("b.json")),
    "replay": lambda i: (i.cell, *_ARM, *IN_A_CELL, "--output", i.fresh("run")),
    "weigh": lambda i: (i.loaded, *_ARM, "--baseline", i.baseline_file),
    "calibrate": lambda i: (i.loaded, *_ARM, "--baseline", i.baseline_file),
    "validate": lambda i: (i.loaded, "--calibration", i.results, "--tolerance-nm", 1),
    "trend": lambda i: (*i.days, *_ARM, "--output", i.fresh("trend")),
    "drives": lambda i: (i.servo, *_ARM, "--output", i.fresh("drives")),
    "annotate": lambda i: (i.episodes, *_ARM, "--output", i.fresh("annotated")),
}
# And these against importing NumPy and Pinocchio.
ON_FILES: dict[str, Callable[[Inputs], Words]] = {
    "tools list": lambda i: ("--state", i.state),
    "tools add": lambda i: ("new", i.tool, "--state", i.state),
    "tools name": lambda i: ("tool1", "renamed", "--state", i.state),
    "tools export": lambda i: ("tool2", "--as", "xacro", "--state", i.state),
    "tools forget": lambda i: ("tool3", "--state", i.state),
    "history": lambda i: ("--state", i.state),
    "edit": lambda i: (i.results, "--add-tool", i.tool, "--output", i.fresh("edited")),
    "excite": lambda i: (*_ARM, "--duration", 6 * i.scale, "--output", i.fresh("motion.csv")),
    "export": lambda i: (i.results, "--into", i.scene, "--output", i.fresh("scene.xml")),
    "randomize": lambda i: (i.results, "--count", 20 * i.scale, "--output", i.fresh("drawn")),
    "trials": lambda i: (i.trials,),
}


def bags(seconds: float, only: Sequence[str]) -> Iterator[Figure]:
    @cache
    def decoding(bag: Path) -> float:
        return cost_of("-m", "benchmarks.speed.baselines", "decode", bag).cpu

    return _timed(ON_BAGS, only, seconds, lambda inputs: decoding(inputs.bare))


def files(seconds: float, only: Sequence[str]) -> Iterator[Figure]:
    imports = min(cost_of("-c", "import numpy, pinocchio").cpu for _ in range(3))
    return _timed(ON_FILES, only, seconds, lambda _: imports)


def _timed(
    cases: dict[str, Callable[[Inputs], Words]],
    only: Sequence[str],
    seconds: float,
    baseline: Callable[[Inputs], float],
) -> Iterator[Figure]:
    with both_sizes(seconds) as sizes:
        for name, arguments in cases.items():
            if not only or name in only:
                runs = [(*name.split(), *map(str, arguments(inputs))) for inputs in sizes]
                own = [cost_of("-m", "simgap_ros", *words).cpu for words in runs]
                yield in_two_sizes(f"`simgap {name}`", own, [*map(baseline, sizes)], "s of CPU")
