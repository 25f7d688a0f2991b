"""The files that the commands and the API's calls are timed on, in two sizes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.offline import FIRST_STAMP, bag_of, cell_bag
from benchmarks.speed.stream import ROBOT, sweep
from rigs.lab import Lab
from simgap_ros import api
from simgap_ros.arrays import Array

SCALES = (1, 10)
_EPISODE = 10.0  # s
_DAYS = 3
_SEED = 43


class Inputs:
    """Each is made when it is first asked for, `scale` times as large as the small one."""

    def __init__(self, stack: ExitStack, seconds: float, scale: int) -> None:
        self._stack, self.seconds, self.scale = stack, seconds * scale, scale
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.arm = api.load_arm(ROBOT)

    @cached_property
    def bare(self) -> Path:
        return self._sweep(loaded=False)

    @cached_property
    def loaded(self) -> Path:
        return self._sweep(loaded=True)

    @cached_property
    def cell(self) -> Path:
        return self._stack.enter_context(cell_bag(self.seconds))

    @cached_property
    def days(self) -> list[Path]:
        return [self._sweep(loaded=False, day=day) for day in range(_DAYS)]

    @cached_property
    def arrays(self) -> tuple[Array, Array, Array]:
        """The time, positions and torques of `loaded`."""
        batches = list(sweep(self.seconds, lambda time: time >= 0).batches)
        position = np.vstack([batch.position for batch in batches])
        return np.arange(len(position)) / 1e3, position, np.vstack([b.torque for b in batches])

    @cached_property
    def baseline(self) -> api.Baseline:
        log = api.read_log(self.bare, end=20.0)
        return api.commission(self.arm, log, settings=api.Settings(mounted="bare"))

    @cached_property
    def baseline_file(self) -> Path:
        api.save_baseline(path := self.folder / "baseline.json", self.baseline)
        return path

    @cached_property
    def calibration(self) -> api.Calibration:
        return api.weigh(self.baseline, api.read_log(self.loaded, end=20.0))

    @cached_property
    def results(self) -> Path:
        api.write_results(path := self.folder / "results", self.calibration)
        return path

    @cached_property
    def tool(self) -> Path:
        (path := self.folder / "tool.yaml").write_text("mass: 0.3\ncom: [0, 0, 0.05]\n")
        return path

    @cached_property
    def scene(self) -> Path:
        """The arm among 100 or 1,000 other bodies."""
        box = '<body pos="{} 2 0"><geom type="box" size="0.1 0.1 0.1"/></body>'
        bodies = "".join(map(box.format, range(100 * self.scale))) + "</worldbody>"
        text = api.mjcf_text(self.arm, self.arm.nominal).replace("</worldbody>", bodies)
        (path := self.folder / "scene.xml").write_text(text)
        return path

    @cached_property
    def state(self) -> Path:
        """A monitor's folder with 5 or 50 tools, and 200 or 2,000 events."""
        with api.Monitor(self.baseline, state=(path := self.folder / "state")) as monitor:
            for number in range(5 * self.scale):
                monitor.add_tool(api.make_tool(f"tool{number}", 0.1 * (number + 1), (0, 0, 0.05)))
            for _ in range(200 * self.scale):
                monitor.declare("bare")
        return path

    @cached_property
    def outcomes(self) -> tuple[Array, Array]:
        """Of 1,000 or 10,000 tasks, in reality and in the twin."""
        rng = np.random.default_rng(_SEED)
        twin = rng.normal(size=1000 * self.scale)
        return twin + rng.normal(0, 0.3, len(twin)), twin

    @cached_property
    def trials(self) -> Path:
        real, twin = self.outcomes
        rows = [f"{a if n % 10 == 0 else ''},{b}" for n, (a, b) in enumerate(zip(real, twin))]  # noqa: B905
        (path := self.folder / "trials.csv").write_text("\n".join(["real,twin", *rows]))
        return path

    @cached_property
    def servo(self) -> Path:
        """A closed loop's table, with its targets."""
        lab = Lab(ROBOT, _SEED, gripper=0.0)
        lab.wave(self.seconds)
        return lab.record().write(self.folder / "servo.csv", commands=("q_cmd",))

    @cached_property
    def episodes(self) -> Path:
        """A folder of tables at 50 Hz, each with a part."""
        lab, folder = Lab(ROBOT, _SEED), self.folder / "episodes"
        folder.mkdir()
        for number in range(round(self.seconds / _EPISODE)):
            lab.roam(1.6)
            lab.pick(0.5)
            lab.roam(1.6)
            lab.put()
            lab.roam(0.8)
            lab.record().write(folder / f"{number:03d}.csv", every=10)
        return folder

    def fresh(self, name: str) -> Path:
        """A path for an output."""
        return Path(self._stack.enter_context(TemporaryDirectory()), name)

    def _sweep(self, loaded: bool, day: int = 0) -> Path:
        stream = sweep(self.seconds, lambda time: np.full(len(time), loaded))
        return self._stack.enter_context(bag_of(stream, FIRST_STAMP + day * 86_400 * 10**9))


@contextmanager
def both_sizes(seconds: float) -> Iterator[list[Inputs]]:
    with ExitStack() as stack:
        yield [Inputs(stack, seconds, scale) for scale in SCALES]
