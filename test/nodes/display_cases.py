"""A twin whose every figure the tests of the displays know."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.events import JointStatus, Status
from simgap_ros.twin.result import Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

CONFIG = Path(__file__).resolve().parents[2] / "config"
ARM = load_arm("fr3")
CENTRE = (0.02, -0.015, 0.06)
# A solid ellipsoid of 0.8 kg with semi-axes of 2, 4 and 6 cm, turned on the flange.
TURN = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()
TENSOR = TURN @ np.diag(0.8 / 5 * 1e-4 * np.array([16 + 36, 4 + 36, 4 + 16])) @ TURN.T
TOOL = inertia.parameters(0.8, CENTRE, TENSOR)
JOINTS = (JointStatus(0.05, 0.05, 0.0, 0.0, 0.0),) * ARM.joints
WATCHING = Status("watching", "The twin agrees with the arm.", confirmed=True, joints=JOINTS)
LINK_6 = Tie(("link6",), np.zeros(ARM.layout.size), 0.0)


def with_tool(body=TOOL, **fields):
    change = np.zeros(ARM.layout.size)
    change[ARM.layout.link(-1)] = ARM.flange_to_link @ body
    covariance = 1e-12 * np.eye(ARM.layout.size)
    return summarise(Twin(ARM, None, change, ("link7",)), covariance, **fields)
