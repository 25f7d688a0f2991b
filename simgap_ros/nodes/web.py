"""The live page's node. It has a process of its own, so that no viewer can slow the monitor."""

from __future__ import annotations

from rclpy.node import Node
from std_msgs.msg import String

from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.parameters import declare
from simgap_ros.nodes.support.process import run_node
from simgap_ros.web.board import Board
from simgap_ros.web.server import Server


class WebNode(Node):
    def __init__(self) -> None:
        super().__init__("simgap_web")
        port = declare(self, "web_port", 8080, "The port of the live page.", (1, 65535))
        host = declare(
            self,
            "web_host",
            "127.0.0.1",
            "The address to listen on. With 0.0.0.0 anybody on the network can read the page.",
        )
        self._board = Board()
        self._server = Server(self._board, host, port)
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
