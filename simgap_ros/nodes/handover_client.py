"""One call of a running monitor's set_load service."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import rclpy

from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.conversions import inertia_message
from simgap_ros.nodes.support.process import start_ros
from simgap_ros.srv import HandOverLoad

_DISCOVERY = 10.0  # wall seconds for the monitor to be found
_REPLY = 20.0  # and for it to answer, which includes its own wait for the driver


def ask_for_handover(
    end_effector: Array | None, dry_run: bool, ros_arguments: Sequence[str]
) -> Any:
    request = HandOverLoad.Request(dry_run=dry_run, has_end_effector=end_effector is not None)
    if end_effector is not None:
        request.end_effector = inertia_message(end_effector)
    start_ros(list(ros_arguments))
    node = rclpy.create_node(f"simgap_set_load_{os.getpid()}")
    try:
        client = node.create_client(HandOverLoad, topics.SET_LOAD)
        if not client.wait_for_service(timeout_sec=_DISCOVERY):
            raise RefusedError(
                f"No monitor offers {node.resolve_service_name(topics.SET_LOAD)}.",
                "Start one, or give its namespace: --ros-args -r __ns:=/name.",
            )
        reply = client.call_async(request)
        rclpy.spin_until_future_complete(node, reply, timeout_sec=_REPLY)
        if not reply.done():
            raise RefusedError(
                "The monitor did not answer, so the driver may or may not have taken the load.",
                "Look at the driver's configured load before the arm moves.",
            )
        return reply.result()
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
