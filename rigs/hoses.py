"""A tool that brings its hose, whose upward pull passes for less weight."""

from __future__ import annotations

import numpy as np

from rigs.watching import ARMS, started, watch
from simgap_ros.arrays import Array
from simgap_ros.model.regressor import regressor
from simgap_ros.simulation.dynamics import force_torque, with_tool
from simgap_ros.simulation.motion import State
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.result import Calibration

_ANCHOR = np.array([0.4, 0.0, 2.0])  # m, over a metre above the flange
_ONSET, _END = 15.0, 60.0  # s


def adopted_with_a_hose(seed: int, roughness: float, stiffness: float) -> list[Calibration]:
    """All that the loop adopts after the study's tool has come with a hose of so many N/m."""
    rough, task, memory = started(ARMS[seed % 2], seed, roughness=roughness)
    arm = rough.arm
    tool = with_tool(arm, 0.0 * arm.nominal, TOOL)

    def extra(time: Array, state: State) -> Array:
        pull = stiffness * (_ANCHOR - arm.flange_pose(state.position)[:, :3, 3])
        torque = regressor(arm, *state) @ tool + force_torque(arm, state.position, pull)
        return (time > _ONSET)[:, None] * torque

    run = watch(memory, rough.run(task, _END, extra=extra), rivals=False)
    return [event.calibration for event in run.of_kind("calibration") if event.calibration]


def misleads(calibration: Calibration) -> bool:
    """Whether the true mass is outside its interval, and no flag says that it may be."""
    low, high = calibration.payload.mass_interval
    return not (calibration.flagged or low < TOOL[0] < high)
