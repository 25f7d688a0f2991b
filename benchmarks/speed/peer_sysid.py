"""mujoco.sysid, with only the last link free."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from mujoco import sysid
from scipy.signal import savgol_filter

from simgap_ros.model.arm import Arm
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.controller import Gains, study_gains

_SMOOTHING = (51, 3)  # samples and order of the velocity's Savitzky–Golay filter


def prepare(arm: Arm, samples: Samples, whole: bool) -> Callable[[], float]:
    """`whole` frees all ten of the link's parameters; otherwise its mass and centre of mass."""
    kind = sysid.InertiaType.Pseudo if whole else sysid.InertiaType.MassIpos
    step, gains = float(samples.time[1] - samples.time[0]), study_gains(arm)
    spec = _servoed(arm, gains, step)
    model = spec.compile()
    last = model.body(model.joint(arm.joint_names[-1]).bodyid[0])

    def weigh() -> float:
        position = samples.position
        velocity = savgol_filter(position, *_SMOOTHING, deriv=1, delta=step, axis=0)
        control = samples.torque + gains.stiffness * position + gains.damping * velocity
        sequences = sysid.ModelSequences(
            arm.name,
            spec,
            "run",
            sysid.create_initial_state(model, position[0], velocity[0]),
            sysid.TimeSeries.from_control_names(samples.time, control, model),
            sysid.TimeSeries.from_names(samples.time, position, model),
        )
        free = sysid.ParameterDict()
        free.add(sysid.body_inertia_param(spec, model, last.name, kind))
        residual = sysid.build_residual_fn(models_sequences=[sequences], n_threads=1)
        fitted, _ = sysid.optimize(free, residual, verbose=False)
        twin = sysid.apply_param_modifiers(fitted, spec.copy())
        return float(twin.body_mass[last.id] - last.mass[0])

    return weigh


def _servoed(arm: Arm, gains: Gains, step: float) -> Any:
    """Recorded torques alone would drift apart, so a servo holds the rollout to the recording."""
    spec = mujoco.MjSpec.from_string(mjcf_text(arm, arm.nominal))
    spec.option.timestep = step
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    for name, stiffness, damping in zip(
        arm.joint_names, gains.stiffness, gains.damping, strict=True
    ):
        spec.add_actuator(
            name=f"{name}_servo",
            target=name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            biastype=mujoco.mjtBias.mjBIAS_AFFINE,
            biasprm=np.pad([0.0, -stiffness, -damping], (0, mujoco.mjNBIAS - 3)),
        )
        spec.add_sensor(
            name=f"{name}_position",
            type=mujoco.mjtSensor.mjSENS_JOINTPOS,
            objtype=mujoco.mjtObj.mjOBJ_JOINT,
            objname=name,
        )
    return spec
