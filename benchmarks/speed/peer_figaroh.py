"""FIGAROH's identification of the base parameters, with its default steps."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from figaroh.identification.base_identification import BaseIdentification
from figaroh.tools.robot import Robot

from simgap_ros.model.arm import Arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.signals.samples import Samples

_CUTOFF = 5.0  # Hz; the motion's highest harmonic is at 0.5 Hz


class _Identification(BaseIdentification):
    samples: Samples

    def load_trajectory_data(self, data_source: str | None = None) -> dict[str, Any]:
        return {
            "timestamps": self.samples.time[:, None],
            "positions": self.samples.position,
            "velocities": None,
            "accelerations": None,
            "torques": self.samples.torque,
        }


def prepare(arm: Arm, samples: Samples) -> Callable[[], float]:
    with tempfile.TemporaryDirectory() as scratch:
        model, settings = Path(scratch, "arm.urdf"), Path(scratch, "settings.yaml")
        model.write_text(urdf_text(arm, arm.nominal))
        settings.write_text(yaml.safe_dump(_settings(arm, samples)))
        identification = _Identification(Robot(str(model), scratch), str(settings))
    identification.samples = samples
    joints = list(range(arm.joints))
    identification.identif_config.update(act_idxq=joints, act_idxv=joints)

    def weigh() -> float:
        identification.initialize()
        identification.solve(plotting=False)
        return _tool_mass(identification, arm.joint_names[-1])

    return weigh


def _settings(arm: Arm, samples: Samples) -> dict[str, Any]:
    properties = {
        "joints": {"active_joints": list(arm.joint_names)},
        "mechanics": {"actuator_inertias": arm.nominal[arm.layout.armature].tolist()},
        "coupling": {"has_coupled_wrist": False},
    }
    rate = round(1.0 / float(samples.time[1] - samples.time[0]))
    task = {
        "problem": {"model_components": {"friction": False, "joint_offset": False}},
        "signal_processing": {"sampling_frequency": rate, "cutoff_frequency": _CUTOFF},
    }
    return {
        "robot": {"name": arm.name, "properties": properties},
        "tasks": {"identification": task},
    }


def _tool_mass(identification: Any, last_joint: str) -> float:
    """Base parameters hold no mass of one link, so the last link must explain their change."""
    regressor, names = identification.regressor_decimated, list(identification.active_parameters)
    nominal = np.array([identification.standard_parameter[name] for name in names])
    change = identification.tau_identif - regressor @ nominal
    last = [index for index, name in enumerate(names) if name.endswith(last_joint)]
    fitted = np.linalg.lstsq(regressor[:, last], change, rcond=None)[0]
    return float(fitted[last.index(names.index(f"m_{last_joint}"))])
