"""A private ROS graph, and a twin to show on it."""

import os
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from scipy.spatial.transform import Rotation

from simgap_ros.calibration.result import Tie
from simgap_ros.calibration.summary import summarise
from simgap_ros.calibration.twin import Twin
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.events import JointStatus, Status
from simgap_ros.nodes.isolation import isolated_environment

CONFIG = Path(__file__).resolve().parents[2] / "config"
DEADLINE = 60  # s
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
    return summarise(Twin(ARM, None, change, ("link7",)), **fields)


class Graph:
    def __init__(self, domain):
        self.context = rclpy.Context()
        rclpy.init(context=self.context, domain_id=domain)
        self._executor = SingleThreadedExecutor(context=self.context)

    def node(self, name, namespace=""):
        node = rclpy.create_node(name, namespace=namespace, context=self.context)
        self._executor.add_node(node)
        return node

    def remove(self, *nodes):
        for node in nodes:
            self._executor.remove_node(node)
            node.destroy_node()

    def until(self, condition, act):
        """Call `act` ten times a second until `condition` holds."""
        deadline = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < deadline
            act()
            pause = time.monotonic() + 0.1
            while time.monotonic() < pause:
                self._executor.spin_once(timeout_sec=0.02)

    def close(self):
        self.remove(*self._executor.get_nodes())
        self._executor.shutdown()
        self.context.shutdown()


def isolated_graph():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in isolated_environment().items():
            patch.setenv(name, value)
        graph = Graph(int(os.environ["ROS_DOMAIN_ID"]))
        yield graph
        graph.close()
