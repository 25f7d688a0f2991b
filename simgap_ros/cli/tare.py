"""`simgap tare`."""

from __future__ import annotations

from simgap_ros.cli.services import _service

command = _service(
    "tare",
    "Zero the force sensor: what it reads now counts as no force.",
    lambda monitor: monitor.trigger("tare"),
)
