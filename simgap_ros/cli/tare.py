"""`simgap tare`."""

from __future__ import annotations

from simgap_ros.cli.services import service_command

command = service_command(
    "tare",
    "Zero the force sensor: what it reads now counts as no force.",
    lambda monitor: monitor.tare(),
)
