"""The services, and the one topic, by which users and tasks steer the loop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError, SimgapError
from simgap_ros.model import inertia
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.loop import Loop
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.messages import inertia_parameters
from simgap_ros.srv import DeclareLoad
from simgap_ros.twin.tool import Tool

Command = Callable[[Loop], list[Event]]
Execute = Callable[[Command], str]  # returns what came of it, in words

_UNDER_WAY = {
    "simgap/recalibrate": "The coming motion will be fitted; the outcome is told on simgap/events.",
    "simgap/recommission": "The coming motion will be the new baseline.",
    "simgap/cancel": "Nothing that was asked for is under way any longer.",
}
_ROUNDING = 1e-9  # kg m², by which a point mass or a flat part may look impossible


def offer_commands(node: Node, execute: Execute) -> None:
    def serve(service_type: Any, name: str, act: Callable[[Any, Loop], list[Event]]) -> None:
        def answer(request: Any, response: Any) -> Any:
            try:
                outcome = execute(partial(act, request))
                response.message, response.success = _UNDER_WAY.get(name, outcome), True
            except SimgapError as error:
                response.message = str(error)
            return response

        node.create_service(service_type, name, answer)

    def pause(message: Bool) -> None:
        try:
            execute(partial(_pause, message))
        except SimgapError as error:
            node.get_logger().warning(f"The message on {topics.PAUSE} was not obeyed. {error}")

    for method in catalogue.TRIGGERS:
        serve(Trigger, f"simgap/{method}", partial(_trigger, method))
    serve(SetBool, topics.PAUSE, _pause)
    serve(DeclareLoad, topics.DECLARE_LOAD, _declare)
    node.create_subscription(Bool, topics.PAUSE, pause, topics.RELIABLE)


def _trigger(method: str, _: Any, loop: Loop) -> list[Event]:
    events: list[Event] = getattr(loop, method)()
    return events


def _pause(request: Any, loop: Loop) -> list[Event]:
    return loop.pause(request.data)


def _declare(request: Any, loop: Loop) -> list[Event]:
    if request.inertia.m == 0.0:
        if not request.tool:
            raise InputError(
                "The declaration is empty.", "Give a tool's name, 'bare', or an inertia."
            )
        return loop.declare(request.tool)
    return loop.declare(Tool(request.tool or "unnamed", possible_body(request.inertia)))


def possible_body(message: Any) -> Array:
    """The ten parameters of an inertia that a user gave."""
    with np.errstate(all="ignore"):
        body = inertia_parameters(message)
    if not np.isfinite(body).all() or not inertia.is_valid(body, _ROUNDING):
        raise InputError(
            "No real body has this inertia.",
            "Give a positive mass in kg, its centre in m, and the tensor about that centre.",
        )
    return body
