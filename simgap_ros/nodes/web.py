"""The live page's node. It has a process of its own, so that no viewer can slow the monitor."""

from __future__ import annotations

from rclpy.node import Node
from std_msgs.msg import String

from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.parameters import declare_all
from simgap_ros.nodes.support.process import run_node
from simgap_ros.web.board import Board
from simgap_ros.web.server import Server

_PORT = 8080  # for a node that is started by hand, with none given


class WebNode(Node):
    def __init__(self) -> None:
        super().__init__("simgap_web")
        given = declare_all(self, catalogue.WEB)
        self._board = Board()
        self._server = Server(self._board, given["web_host"], given["web_port"] or _PORT)
        self.create_subscription(String, topics.SNAPSHOT, self._take, topics.RELIABLE)
        print(f"The live page is at {self._server.url}", flush=True)

    def close(self) -> None:
        self._server.close()

    def _take(self, message: String) -> None:
        try:
            self._board.take(message.data)
        except ValueError as error:
            self.get_logger().warning(f"A snapshot cannot be read: {error}.", once=True)


def main() -> None:
    run_node(WebNode)


if __name__ == "__main__":
    main()
