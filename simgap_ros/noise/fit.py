"""Moved to `twin.twin`."""

from simgap_ros.twin.twin import ENOUGH_MOTION as ENOUGH_MOTION
