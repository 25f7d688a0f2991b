"""The stateless calibrator: it answers a monitor's fit requests, at a low priority."""

from __future__ import annotations

import os
from array import array
from importlib import import_module

from rclpy.node import Node

from simgap_ros.errors import SimgapError
from simgap_ros.monitoring.exchange import solve
from simgap_ros.msg import FitAnswer, FitRequest
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.parameters import declare_all
from simgap_ros.nodes.support.process import defer_to_the_driver, run_node
from simgap_ros.store.wire import decode_request, encode_answer


class Calibrator(Node):
    def __init__(self) -> None:
        super().__init__("simgap_calibrator")
        niceness = declare_all(self, catalogue.CALIBRATOR)["niceness"]
        # So that the first fit is not the slowest.
        import_module("simgap_ros.calibration.sapc.calibrate")
        # On Linux this lowers only the fitting thread, and DDS keeps answering its peers.
        os.nice(niceness)
        self._reply = FitAnswer()
        self._answers = self.create_publisher(FitAnswer, topics.FIT_ANSWER, topics.EXCHANGE)
        self.create_subscription(FitRequest, topics.FIT_REQUEST, self._answer, topics.EXCHANGE)

    def _answer(self, request: FitRequest) -> None:
        # A monitor asks again when a fit is slow, and fitting again would make that worse.
        if (request.run, request.number) != (self._reply.run, self._reply.number):
            self._reply = self._fit(request)
        self._answers.publish(self._reply)

    def _fit(self, request: FitRequest) -> FitAnswer:
        reply = FitAnswer(
            calibration_id=request.calibration_id, run=request.run, number=request.number
        )
        try:
            reply.data = array("B", encode_answer(solve(decode_request(bytes(request.data)))))
        except SimgapError as error:
            reply.failure = str(error)
        except Exception as error:  # one bad fit must not end the process that the next one needs
            reply.failure = f"The calibrator failed with {type(error).__name__}: {error}."
        if reply.failure:
            self.get_logger().error(reply.failure)
        reply.header.stamp = self.get_clock().now().to_msg()
        return reply


def main() -> None:
    defer_to_the_driver()
    run_node(Calibrator)


if __name__ == "__main__":
    main()
