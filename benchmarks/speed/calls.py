"""Every call of the API, in this process, on a small input and a large one."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np
import pinocchio

from benchmarks.speed.figures import Figure, in_two_sizes
from benchmarks.speed.inputs import Inputs, both_sizes
from benchmarks.speed.stream import ROBOT
from simgap_ros import api

Call = Callable[[], object]
Case = Callable[[Inputs], Call]  # makes the inputs, untimed
_STEADY = 0.2  # s of CPU; a quicker call is repeated for so long
_BATCH = 20  # samples, as the node takes them


@cache
def _log(inputs: Inputs) -> api.Log:
    return api.log_from_arrays(inputs.arm, *inputs.arrays)


def _feeding(inputs: Inputs) -> Call:
    baseline, arrays = inputs.baseline, inputs.arrays

    def feed() -> None:
        monitor = api.Monitor(baseline)
        for start in range(0, len(arrays[0]), _BATCH):
            monitor.feed(*(array[start : start + _BATCH] for array in arrays))
            monitor.take_trace()

    return feed


def _sensing(inputs: Inputs) -> Call:
    twin, arrays = inputs.calibration, inputs.arrays

    def sense() -> None:
        sensor = api.ForceSensor(twin)
        for sample in zip(*arrays, strict=True):
            sensor.update(*sample)

    return sense


def _telling(inputs: Inputs) -> Call:
    """All that only changes what a monitor does next, once each, with 5 or 50 tools known."""
    baseline, first = inputs.baseline, [array[:3000] for array in inputs.arrays]
    tools = [api.make_tool(f"t{n}", 0.1 * (n + 1), (0, 0, 0.05)) for n in range(5 * inputs.scale)]
    monitor = api.Monitor(baseline, tools=tools[1:])
    monitor.feed(*first)

    def tell() -> None:
        monitor.add_tool(tools[0])
        monitor.name_tool("t0", "renamed")
        monitor.forget_tool("renamed")
        monitor.declare("t1")
        monitor.pause()
        monitor.pause(False)
        for name in ("acknowledge", "withdraw", "recalibrate", "weigh", "accept", "rollback"):
            try:
                getattr(monitor, name)()
            except api.RefusedError:  # a refusal is as much an answer
                continue

    return tell


def _failures(inputs: Inputs) -> np.ndarray:
    return inputs.outcomes[0] > 2.5


# These are timed against Pinocchio's inverse dynamics, called once for each sample.
ON_SAMPLES: dict[str, Case] = {
    "log_from_arrays": lambda i: partial(api.log_from_arrays, i.arm, *i.arrays),
    "commission": lambda i: partial(api.commission, i.arm, _log(i)),
    "weigh": lambda i: partial(api.weigh, i.baseline, _log(i)),
    "calibrate": lambda i: partial(api.calibrate, i.baseline, _log(i)),
    "validate": lambda i: partial(api.validate, i.calibration, _log(i), tolerance_nm=1.0),
    "Monitor.replay": lambda i: partial(
        lambda start, log: api.Monitor(start).replay(log), i.baseline, _log(i)
    ),
    "Monitor.feed": _feeding,
    "ForceSensor.update": _sensing,
    "identify_drives": lambda i: partial(api.identify_drives, i.arm, i.servo),
}
# And these against Pinocchio reading the arm's URDF.
ON_FILES: dict[str, Case] = {
    "load_arm": lambda i: partial(api.load_arm, i.scene),
    "read_log": lambda i: partial(api.read_log, i.bare),
    "read_tool": lambda i: partial(api.read_tool, i.tool),
    "make_tool": lambda _: partial(api.make_tool, ROBOT, 0.3, (0, 0, 0.05)),
    "save_baseline": lambda i: partial(api.save_baseline, i.fresh("b.json"), i.baseline),
    "load_baseline": lambda i: partial(api.load_baseline, i.baseline_file, i.arm),
    "write_results": lambda i: partial(api.write_results, i.fresh("out"), i.calibration),
    "load_calibration": lambda i: partial(api.load_calibration, i.results),
    "mjcf_text": lambda i: partial(api.mjcf_text, i.arm, i.calibration.coefficients),
    "urdf_text": lambda i: partial(api.urdf_text, i.arm, i.calibration.coefficients),
    "edit": lambda i: partial(api.edit, i.calibration, add_tool=api.read_tool(i.tool)),
    "export": lambda i: partial(api.export, i.calibration, i.scene, i.fresh("scene.xml")),
    "draw_twins": lambda i: partial(api.draw_twins, i.calibration, 20 * i.scale),
    "randomize": lambda i: partial(api.randomize, i.calibration, i.fresh("drawn"), 20 * i.scale),
    "paired_estimate": lambda i: partial(api.paired_estimate, *i.outcomes, i.outcomes[1]),
    "failure_bound": lambda i: partial(api.failure_bound, 3 * i.scale, 1000 * i.scale),
    "exact_certificate": lambda i: partial(api.exact_certificate, _failures(i), 0.01),
    "sequential_certificate": lambda i: partial(api.sequential_certificate, _failures(i), 0.01),
    "Monitor's commands": _telling,
}


def calls(seconds: float, only: Sequence[str]) -> Iterator[Figure]:
    with both_sizes(seconds) as sizes:
        urdf = api.urdf_text(sizes[0].arm, sizes[0].arm.nominal)
        reading = _cpu(partial(pinocchio.buildModelFromXML, urdf))
        dynamics = [_cpu(partial(_inverse_dynamics, urdf, inputs.arrays[1])) for inputs in sizes]
        for cases, baseline in ((ON_SAMPLES, dynamics), (ON_FILES, [reading] * len(sizes))):
            for name, case in cases.items():
                if not only or name in only:
                    case(sizes[0])()  # it pays for the imports
                    own = [_cpu(case(inputs)) for inputs in sizes]
                    yield in_two_sizes(f"`api.{name}`", own, baseline, "ms of CPU")


def _inverse_dynamics(urdf: str, positions: np.ndarray) -> None:
    model = pinocchio.buildModelFromXML(urdf)
    data = model.createData()
    for position in positions:
        pinocchio.rnea(model, data, position, position, position)


def _cpu(call: Call) -> float:
    """In ms."""
    began, count = time.process_time(), 0
    while (spent := time.process_time() - began) < _STEADY:
        call()
        count += 1
    return 1e3 * spent / count
