"""Name what a residual holds beyond the twin's coefficients."""

from simgap_ros.findings.finding import Finding
from simgap_ros.findings.search import find

__all__ = ["Finding", "find"]
