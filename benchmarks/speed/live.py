"""The monitor beside a 1 kHz driver: CPU, jitter, delays, endurance and breaking point."""

from __future__ import annotations

import json
import math
import os
import sys
import tempfile
from collections.abc import Generator, Iterator

import numpy as np

from benchmarks.speed.driver import (
    Congested,
    Receiver,
    Run,
    Setup,
    monitors,
    run_baseline,
    run_monitors,
)
from benchmarks.speed.figures import Figure, compared, in_two_sizes
from benchmarks.speed.inputs import both_sizes
from benchmarks.speed.processes import cost_of, running
from benchmarks.speed.stream import RATE, ROBOT, pushed, sweep, working_cell
from simgap_ros.arrays import Array, Mask
from simgap_ros.errors import UNUSABLE_INPUT
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.isolation import isolated_environment
from simgap_ros.nodes.support.supervisor import NodeSpec
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.simulation.scene import Contact

_WARM_UP = 15.0  # s of stream before each measurement, in which the monitor commissions
_CELL_WARM_UP = 22.0  # s, after which the cell is at work
_PUSH, _PUSH_PERIOD = 20.0, 1.503  # N, and s that meet every phase of the monitor's steps
_CHANGE_PERIOD = 20.0  # s between a tool's going on and its coming off
_KNOCK_PERIOD = 2.503  # s; no multiple of a row, so that knocks meet every phase of one
_KNOCK = 0.3  # s
_FLAT = 1.05  # the most that memory may grow from the middle of a run to its end
_RATES = (2000.0, 4000.0, 8000.0, 16000.0, 32000.0, 64000.0)  # Hz
_ON_TIME = 0.98  # of the rate asked for; below it the publisher is what has broken
# One that an idle monitor refuses has had its answer all the same.
SERVICE_COMMANDS = (
    *("status", "acknowledge", "withdraw", "declare bare", "pause", "resume", "recalibrate"),
    *("accept", "rollback", "recommission", "set-load --dry-run", "tare"),
)
OTHER_COMMANDS = ("demo", "run", "play")  # timed by `sources`, `nodes` and `play`
_SIMGAP = ("-m", "simgap_ros")
_BASELINE = ("-m", "benchmarks.speed.baselines")


def nodes(seconds: float) -> Iterator[Figure]:
    """Each listening node at 100 Hz and at 1 kHz, against an empty subscriber."""
    arms, empty = [], []
    for rate in (RATE / 10, RATE):
        with tempfile.TemporaryDirectory() as scratch:
            more = [NodeSpec("recorder", {"bag": f"{scratch}/bag"}), NodeSpec("force_sensor")]
            arms += run_monitors(
                sweep(_WARM_UP + seconds, _tool_changes, rate), Setup(more=more)
            ).receivers
        alone = run_baseline("subscriber", sweep(seconds / 2, _tool_changes, rate))
        empty.append(alone.receivers[0].load("subscriber"))
    for name in arms[0].processes:
        loads = [arm.load(name, _WARM_UP) for arm in arms]
        yield in_two_sizes(f"The {name} node", loads, empty, "% of a core")


def sources(seconds: float) -> Iterator[Figure]:
    """Those that stand in for a driver, at full speed, against publishing as many messages."""
    os.environ.update(isolated_environment())
    unpaced = {"robot": ROBOT, "speed": 1000.0, "subscribers": 0, "wait_for_monitor": False}
    with both_sizes(seconds) as sizes:
        plain = [cost_of(*_BASELINE, "publish", f"{RATE * i.seconds:.0f}").cpu for i in sizes]
        for name, given in (
            ("player", [{"log": str(inputs.bare)} for inputs in sizes]),
            ("simulator", [{"story": "none", "duration": inputs.seconds} for inputs in sizes]),
        ):
            own = [cost_of(*NodeSpec(name, unpaced | each).command()[1:]).cpu for each in given]
            yield in_two_sizes(f"The {name} node", own, plain, "s of CPU")
    demo = cost_of(*_SIMGAP, "demo", "--speed", "1000", "--json")
    plain = cost_of(*_BASELINE, "publish", str(json.loads(demo.output)["samples"])).cpu
    yield compared(
        "`simgap demo`, whose nodes are those of `simgap run`", demo.cpu, plain, "s of CPU"
    )


def play(seconds: float) -> Iterator[Figure]:
    """Up to the moment at which it would ask, against starting ROS and finding the controller."""
    os.environ.update(isolated_environment())
    with both_sizes(seconds) as sizes:
        motions = [inputs.fresh("motion.csv") for inputs in sizes]
        for inputs, motion in zip(sizes, motions, strict=True):
            design = ("--robot", ROBOT, "--duration", str(inputs.seconds), "--output", motion)
            cost_of(*_SIMGAP, "excite", *design)
        with running([sys.executable, *_BASELINE, "controller", *map(str, sizes[0].arm.home)]):
            finding = cost_of(*_BASELINE, "discover", "/joint_states").cpu
            own = [cost_of(*_SIMGAP, "play", m, "--robot", ROBOT, "--dry-run").cpu for m in motions]
    yield in_two_sizes("`simgap play --dry-run`", own, [finding] * len(own), "s of CPU")


def services(repeats: float) -> Iterator[Figure]:
    """The quickest of this many runs, against starting ROS and finding the monitor."""

    def least(*arguments: str) -> float:
        runs = range(round(repeats))
        return min(cost_of(*arguments, statuses=(0, UNUSABLE_INPUT)).wall for _ in runs)

    with monitors(sweep(0.0, _tool_changes), Setup(more=[NodeSpec("force_sensor")])):
        finding = least(*_BASELINE, "discover", f"/arm0/{topics.STATUS}")
        for words in SERVICE_COMMANDS:
            own = least(*_SIMGAP, *words.split(), "--namespace", "arm0")
            yield compared(f"`simgap {words}`", own, finding, "s")


def cpu(seconds: float) -> Iterator[Figure]:
    """The baselines run before and after the monitor, so that drift favours neither."""
    names = ("subscriber", "drain")
    before = {name: run_baseline(name, working_cell(seconds / 4)) for name in names}
    watched = run_monitors(working_cell(_CELL_WARM_UP + seconds))
    quiet = run_monitors(working_cell(_CELL_WARM_UP + seconds), Setup(unread=[topics.WRENCH]))
    after = {name: run_baseline(name, working_cell(seconds / 4)) for name in names}
    (arm,) = watched.receivers
    empty, floor = (
        float(np.mean([runs[name].receivers[0].load(name) for runs in (before, after)]))
        for name in names
    )
    load, told = (
        arm.load("monitor", _CELL_WARM_UP),
        f"{_count(arm, 'carry')} parts, {_count(arm, 'contact')} contacts",
    )
    yield compared(
        f"Monitor's CPU at 1 kHz, {seconds:g} s of a cell ({told})",
        load,
        empty,
        "% of a core",
        0.35,
    )
    yield compared("The same, against draining the raw messages", load, floor, "% of a core", 3.0)
    load = quiet.receivers[0].load("monitor", _CELL_WARM_UP)
    yield compared("While nobody reads simgap/wrench", load, empty, "% of a core", 0.35)
    yield compared("The same, against draining the raw messages", load, floor, "% of a core", 3.0)
    for name in ("calibrator", "visualizer", "web"):
        share = arm.load(name, _CELL_WARM_UP)
        yield Figure(f"The {name} node's CPU meanwhile", f"{share:.2g} % of a core")
    own = _jitter(np.diff(watched.returned[round(_CELL_WARM_UP * RATE) :]))
    empty, floor = (
        _jitter(np.concatenate([np.diff(runs[name].returned) for runs in (before, after)]))
        for name in names
    )
    yield compared("Publisher's jitter, 99th percentile", own, empty, "µs", 1.2)
    yield compared("The same, against draining the raw messages", own, floor, "µs")


def wrench(seconds: float) -> Iterator[Figure]:
    yield from _steps(topics.WRENCH, seconds, 60.0, 100.0)


def force_sensor(seconds: float) -> Iterator[Figure]:
    run = yield from _steps(topics.FORCE_SENSOR, seconds, 20.0, RATE, NodeSpec("force_sensor"))
    alone = run_baseline("republisher", sweep(min(seconds, 20.0), _tool_changes)).receivers[0]
    loads = run.receivers[0].load("force_sensor", _CELL_WARM_UP), alone.load("republisher")
    yield compared("Its CPU, against a node that republishes", *loads, "% of a core", 1.0)


def _steps(
    topic: str, seconds: float, limit: float, wanted: float, *more: NodeSpec
) -> Generator[Figure, None, Run]:
    """From the publishing of the first sample of a step in the force, until half of it arrives.

    `limit` is in ms, and `wanted` is the topic's rate in Hz.
    """
    starts = np.arange(_CELL_WARM_UP, _CELL_WARM_UP + seconds - _PUSH_PERIOD, _PUSH_PERIOD)
    force, instant = (0.0, 0.0, _PUSH), 0.1 / RATE
    # Each edge lies between two samples.
    edges = np.round(np.column_stack([starts, starts + _KNOCK]) * RATE)
    pushes = [Contact(*((pair - 0.5) / RATE).tolist(), force, ramp=instant) for pair in edges]
    run = run_monitors(pushed(_CELL_WARM_UP + seconds, pushes), Setup(more=more))
    heard = run.receivers[0].messages(topic)
    if not heard:
        raise RuntimeError("No wrench was published.")
    arrived = np.array([arrival for _, arrival in heard])
    newtons = np.array(
        [math.hypot(w.wrench.force.x, w.wrench.force.y, w.wrench.force.z) for w, _ in heard]
    )
    delays = []
    for (_, released), sample in np.ndenumerate(edges.astype(int)):
        passed = (arrived > run.called[sample]) & ((newtons > _PUSH / 2) != released)
        delays.append(1e3 * (arrived[passed].min(initial=np.inf) - run.called[sample]))
    slowest = float(np.sort(delays)[math.ceil(0.99 * len(delays)) - 1])
    work = f"Step in the force to half of it on {topic}, 99th percentile of {len(delays)}"
    yield Figure(work, f"{slowest:.3g} ms", required=f"at most {limit:g} ms", met=slowest <= limit)
    yield Figure("Its median", f"{np.median(delays):.3g} ms")
    rate = np.sum((arrived > run.called[-1] - seconds) & (arrived <= run.called[-1])) / seconds
    met = abs(rate / wanted - 1.0) < 0.01
    yield Figure("Its rate", f"{rate:.4g} Hz", required=f"{wanted:g} Hz", met=met)
    return run


def commands(repeats: float) -> Iterator[Figure]:
    """Wall times of this many runs in turn. Discovery often waits a third of a second or two."""

    def timed(*runs: tuple[str, ...]) -> Array:
        return np.array([[cost_of(*run).wall for run in runs] for _ in range(round(repeats))])

    own, numpy = np.median(timed((*_SIMGAP, "--help"), ("-c", "import numpy")), axis=0)
    yield compared("`simgap --help`, against importing NumPy", own, numpy, "s", 2.0)
    with monitors(sweep(0.0, _tool_changes)):
        times = timed(
            (*_SIMGAP, "status", "--namespace", "arm0"),
            (*_SIMGAP, "status"),
            (*_BASELINE, "discover", f"/arm0/{topics.STATUS}"),
        )
    for name, (named, sought, found) in {"quickest": times.min(0), "mean": times.mean(0)}.items():
        yield compared(f"`simgap status`, against ROS's discovery: {name}", sought, found, "s")
        yield compared("The same with `--namespace`", named, found, "s")


def alarm(seconds: float) -> Iterator[Figure]:
    run = run_monitors(sweep(_WARM_UP + seconds, _knocks))
    alarms = run.receivers[0].messages(topics.ALARM)
    if not alarms:
        raise RuntimeError("No knock raised an alarm.")
    delays = [1e3 * (arrival - run.called[round(each.time * RATE)]) for each, arrival in alarms]
    work = f"Deciding sample to alarm, 99th percentile of {len(delays)}"
    yield compared(work, float(np.percentile(delays, 99)), 1e3 * ROW_PERIOD, "ms", 1.0)
    yield Figure("Its median", f"{np.median(delays):.3g} ms")


def one_arm(seconds: float) -> Iterator[Figure]:
    return _endurance("One arm", 1, seconds)


def two_arms(seconds: float) -> Iterator[Figure]:
    return _endurance("Two arms", 2, seconds)


def breaking(seconds: float) -> Iterator[Figure]:
    """Doubles the rate of one arm's stream until the monitor or the publisher gives way."""
    for rate in _RATES:
        try:
            run = run_monitors(sweep(_WARM_UP + seconds, _tool_changes, rate))
        except Congested:
            yield Figure(f"Stream of {rate / 1e3:g} kHz", "the middleware refuses to publish it")
            return
        (arm,) = run.receivers
        reached = (len(run.called) - 1) / (run.called[-1] - run.called[0])
        missing, said = _missing(run), arm.status().dropped
        statuses = [status for status, _ in arm.messages(topics.STATUS)]
        overloaded = any(status.overloaded and status.time > _WARM_UP for status in statuses)
        yield Figure(
            f"Stream of {rate / 1e3:g} kHz, published at {reached / 1e3:.3g} kHz",
            f"{missing} samples lost, {said} reported dropped, {_behind(run):.2g} s behind, "
            f"{'overload reported' if overloaded else 'no overload'}, "
            f"{arm.load('monitor', _WARM_UP):.0f} % of a core",
        )
        if missing or overloaded or reached < _ON_TIME * rate:
            return


def _endurance(name: str, arms: int, seconds: float) -> Iterator[Figure]:
    run = run_monitors(sweep(_WARM_UP + seconds, _tool_changes), Setup(arms))
    lost = max(_missing(run), sum(arm.status().dropped for arm in run.receivers))
    calibrations = sum(_count(arm, "calibration") for arm in run.receivers)
    yield Figure(
        f"{name} for {seconds:g} s (calibrations: {calibrations})",
        f"{lost} of {arms * len(run.called)} samples lost, at most {_behind(run):.2g} s behind",
        required="none lost",
        met=lost == 0,
    )
    for node in ("monitor", "calibrator"):
        memory = np.sum([arm.memory[node] for arm in run.receivers], axis=0) / arms
        middle, end = memory[: len(memory) // 2].max(), memory.max()
        yield compared(f"Peak memory of a {node}, against the first half", end, middle, "MB", _FLAT)


def _tool_changes(time: Array) -> Mask:
    return (time >= _WARM_UP) & ((time - _WARM_UP) // _CHANGE_PERIOD % 2 == 0)


def _knocks(time: Array) -> Mask:
    return (time >= _WARM_UP) & ((time - _WARM_UP) % _KNOCK_PERIOD < _KNOCK)


def _jitter(intervals: Array) -> float:
    """In µs."""
    return 1e6 * float(np.percentile(np.abs(intervals - 1.0 / RATE), 99))


def _count(arm: Receiver, kind: str) -> int:
    return sum(event.kind == kind for event, _ in arm.messages(topics.EVENTS))


def _missing(run: Run) -> int:
    """By the publisher's count, not by the monitor's word."""
    return sum(len(run.called) - arm.status().samples for arm in run.receivers)


def _behind(run: Run) -> float:
    """The greatest age in s of the newest sample that a status told of, after the warm-up."""
    start, end = run.called[0], run.called[-1]
    ages = [
        arrival - start - status.time
        for arm in run.receivers
        for status, arrival in arm.messages(topics.STATUS)
        if start + _WARM_UP < arrival < end
    ]
    return float(max(ages, default=end - start))
