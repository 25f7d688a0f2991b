"""The live page's server: four read-only addresses, answered by Tornado in a thread of its own."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import threading
from contextlib import suppress

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, RequestHandler

from simgap_ros.errors import InputError
from simgap_ros.report.html import render
from simgap_ros.web.board import Board

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; base-uri 'none'; form-action 'none'"
)
_LARGEST_REQUEST = 1 << 16  # bytes; none needs a body
_IDLE = 30.0  # s after which a silent connection is closed


class Server:
    """Listens from its making until `close`. Port 0 takes a free one."""

    def __init__(self, board: Board, host: str, port: int) -> None:
        try:
            sockets = bind_sockets(port, host or "127.0.0.1")  # an empty host would be all of them
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"The live page cannot listen on {host}, port {port}: {error}.",
                "Give another web_port, or as web_host an address of this computer.",
            ) from error
        address, self.port = sockets[0].getsockname()[:2]
        self.url = f"http://{f'[{address}]' if ':' in address else address}:{self.port}/"
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        options = {"board": board, "names": {"localhost", host} if _is_loopback(address) else None}
        routes = [(r"/(|board|live\.js|status\.json)", _Handler, options)]

        async def serve() -> None:
            server = HTTPServer(
                Application(routes, log_function=lambda handler: None),
                max_body_size=_LARGEST_REQUEST,
                idle_connection_timeout=_IDLE,
                body_timeout=_IDLE,
            )
            server.add_sockets(sockets)
            await self._closing.wait()
            server.stop()
            await server.close_all_connections()

        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[serve()], name="simgap-web", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()


class _Handler(RequestHandler):
    def initialize(self, board: Board, names: set[str] | None) -> None:
        """`names` are those of a server on loopback, which answers to no other."""
        self._board, self._names = board, names

    def get(self, name: str) -> None:
        status, kind, content = self._answer(name)
        self.set_status(status)
        self.set_header("Content-Type", f"{kind}; charset=utf-8")
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")
        self.finish(content)

    head = get

    def _answer(self, name: str) -> tuple[int, str, bytes]:
        asked = self.request.host_name
        # Else any site open in a browser here could read the page, by pointing its name at us.
        if self._names is not None and asked not in self._names and not _is_loopback(asked):
            return 403, "text/plain", b"Open this page as localhost, or set web_host.\n"
        if name == "status.json":
            alive, status = self._board.status()
            return 200 if alive else 503, "application/json", json.dumps(status).encode()
        if name == "live.js":
            return 200, "text/javascript", render("live.js")
        board = self._board.html()
        return 200, "text/html", board if name else render("live.html", board=board.decode())


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return False
