"""The monitor's end of the exchange with its calibrator."""

from __future__ import annotations

import uuid
from array import array
from collections.abc import Callable

from rclpy.node import Node

from simgap_ros.errors import SimgapError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.exchange import Answer, Request
from simgap_ros.msg import FitAnswer, FitRequest
from simgap_ros.nodes.support import topics
from simgap_ros.store.wire import decode_answer, encode_request


class CalibratorLink:
    """Both topics are latched, so a calibrator that restarts still finds the open request."""

    def __init__(self, node: Node, deliver: Callable[[Answer], None]) -> None:
        self._node, self._deliver = node, deliver
        self._run = uuid.uuid4().hex
        self._arm: Arm | None = None
        self._requests = node.create_publisher(FitRequest, topics.FIT_REQUEST, topics.EXCHANGE)
        node.create_subscription(FitAnswer, topics.FIT_ANSWER, self._receive, topics.EXCHANGE)

    @property
    def present(self) -> bool:
        """Whether a calibrator is on the graph. A recorder listens too, but never answers."""
        return bool(self._node.count_publishers(self._node.resolve_topic_name(topics.FIT_ANSWER)))

    def send(self, request: Request, calibration_id: int) -> None:
        self._arm = request.twin.arm
        message = FitRequest(calibration_id=calibration_id, run=self._run, number=request.number)
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.data = array("B", encode_request(request))
        self._requests.publish(message)

    def _receive(self, message: FitAnswer) -> None:
        if self._arm is not None and message.run == self._run:
            self._deliver(_answer(message, self._arm))


def _answer(message: FitAnswer, arm: Arm) -> Answer:
    if message.failure:
        return Answer(message.number, None, message.failure)
    try:
        return decode_answer(bytes(message.data), arm)
    except SimgapError as error:
        return Answer(message.number, None, str(error))
