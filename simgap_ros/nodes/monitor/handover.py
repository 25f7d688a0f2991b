"""Hands the measured load to the driver's set_load service, when and only when asked to."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError, SimgapError
from simgap_ros.model import inertia
from simgap_ros.nodes.monitor.commands import possible_body
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.interfaces import interface_type
from simgap_ros.nodes.support.messages import inertia_message
from simgap_ros.srv import HandOverLoad, SetLoad
from simgap_ros.tools.driver_load import DriverLoad, load_for_driver
from simgap_ros.twin.result import Calibration

_DISCOVERY = 3.0  # wall seconds for the driver's service to be found
_REPLY = 5.0  # and for it to answer


class Handover:
    """The call waits as a coroutine, so the monitor goes on auditing. `tick` drives the wait."""

    def __init__(
        self,
        node: Node,
        services: Callable[[], list[str]],
        calibration: Callable[[], Calibration],
        end_effector: Callable[[], Array | None],
    ) -> None:
        """`services` gives the names that the driver's may have, the likeliest first."""
        self._node, self._services = node, services
        self._calibration, self._end_effector = calibration, end_effector
        self._clients: dict[str, Any] = {}
        self._next_tick: Future | None = None
        group = MutuallyExclusiveCallbackGroup()
        node.create_service(HandOverLoad, topics.SET_LOAD, self._serve, callback_group=group)

    def review(self) -> None:
        """Meet the driver's service ahead of need: a reply to a client that is new can get lost."""
        with suppress(SimgapError):  # it is raised again when a load is to be handed over
            self._find()

    def tick(self) -> None:
        waiting, self._next_tick = self._next_tick, None
        if waiting is not None:
            waiting.set_result(None)
            self._node.executor.wake()

    async def _serve(self, request: Any, response: Any) -> Any:
        try:
            calibration = self._calibration()
            load = load_for_driver(calibration, self._configured_end_effector(request))
            tensor = np.reshape(load.load_inertia, (3, 3))
            body = inertia.parameters(load.mass, load.center_of_mass, tensor)
            response.calibration_id, response.load = calibration.identifier, inertia_message(body)
            if request.dry_run:
                response.message = (
                    f"The driver would be given {load.mass:.3f} kg; it was not called."
                )
            else:
                await self._call_driver(load)
                response.message = f"The driver accepted a load of {load.mass:.3f} kg."
            response.success = True
        except SimgapError as error:
            response.message = str(error)
        self._node.get_logger().info(response.message)
        return response

    def _configured_end_effector(self, request: Any) -> Array:
        if request.has_end_effector:
            return possible_body(request.end_effector)
        reported = self._end_effector()
        if reported is None:
            raise RefusedError(
                "The driver adds its configured end effector to the load, and does not say what "
                "that is.",
                "Start franka_robot_state_broadcaster, or give the end effector with the request.",
            )
        return reported

    async def _call_driver(self, load: DriverLoad) -> None:
        if not (client := await self._until(self._find, _DISCOVERY)):
            raise RefusedError(
                f"Nothing offers the service {' or '.join(self._names())}.",
                "Start the driver, or name its service in the parameter set_load_service.",
            )
        request = client.srv_type.Request(
            mass=float(load.mass),
            center_of_mass=[float(value) for value in load.center_of_mass],
            load_inertia=[float(value) for value in load.load_inertia],
        )
        reply = client.call_async(request)
        if not await self._until(reply.done, _REPLY):
            client.remove_pending_request(reply)
            raise RefusedError(
                f"The driver did not answer on {client.srv_name}, and may or may not have taken "
                "the load.",
                "Look at its configured load before the arm moves.",
            )
        if not reply.result().success:
            reason = reply.result().error.strip().rstrip(".") or "it gave no reason"
            raise RefusedError(
                f"The driver refused the load: {reason}.",
                "It takes a load only while idle: deactivate the arm's controller first.",
            )

    def _names(self) -> list[str]:
        return [self._node.resolve_service_name(name) for name in self._services()]

    def _find(self) -> Any:
        """A client of the likeliest service that is on the graph, once that is ready."""
        offered = dict(self._node.get_service_names_and_types())
        if (name := next((name for name in self._names() if name in offered), None)) is None:
            return None
        if name not in self._clients:
            kind = _checked_type(name, offered[name][0])
            self._clients[name] = self._node.create_client(kind, name)
        return self._clients[name] if self._clients[name].service_is_ready() else None

    async def _until(self, condition: Callable[[], Any], seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            if time.monotonic() > deadline:
                return None
            self._next_tick = Future(executor=self._node.executor)
            await self._next_tick
        return value


def _checked_type(service: str, type_name: str) -> Any:
    found = interface_type(type_name)
    for part in ("Request", "Response"):
        theirs, ours = (
            getattr(kind, part).get_fields_and_field_types() for kind in (found, SetLoad)
        )
        if theirs != ours:
            raise RefusedError(
                f"The service {service} is a {type_name}, whose fields are not those of Franka's.",
                "Name the driver's set_load service in the parameter set_load_service.",
            )
    return found
