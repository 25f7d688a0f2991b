"""How the installed executables start: a missing dependency is named, with its remedy.

Only the standard library is imported here, since anything else may be what is missing.
"""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from runpy import run_module

from simgap_ros.errors import UNUSABLE_INPUT, InstallError, SimgapError

# By module name: where a machine with a ROS distribution gets it.
_FROM_APT = {
    "click": "python3-click",
    "jinja2": "python3-jinja2",
    "numpy": "python3-numpy",
    "pinocchio": "ros-$ROS_DISTRO-pinocchio",
    "scipy": "python3-scipy",
    "tornado": "python3-tornado",
    "tqdm": "python3-tqdm",
    "yaml": "python3-yaml",
}
_FROM_PIP = ("charset_normalizer", "clarabel", "mujoco", "rosbags")


def run(module: str) -> None:
    """As `python -m`, but a known failure becomes one message and exit status 2."""
    # The matrices are small: more BLAS threads would only take cores from the robot's driver.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        # Some are imported late. Say so now, not in the middle of the first calibration.
        require(*_FROM_APT, *_FROM_PIP)
        run_module(module, run_name="__main__")
        return
    except ModuleNotFoundError as error:
        problem: SimgapError = missing_module(error.name or str(error))
    except SimgapError as error:
        problem = error
    print(f"{Path(sys.argv[0]).name}: {problem}", file=sys.stderr)
    sys.exit(UNUSABLE_INPUT)


def require(*modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise missing_module(module)


def missing_module(name: str) -> InstallError:
    return InstallError(
        f"The Python module '{name}' is missing from {sys.executable}.",
        _remedy(name.partition(".")[0]),
    )


def _remedy(module: str) -> str:
    distribution = os.environ.get("ROS_DISTRO")
    if not distribution:
        return (
            "Source your ROS workspace, or without ROS run `pip install .` in the simgap_ros "
            "checkout (docs/install.md)."
        )
    if module in _FROM_PIP:
        return (
            "Run scripts/ros-venv in the simgap_ros checkout, and build with the colcon command "
            "that it prints (docs/install.md)."
        )
    if module == "simgap_ros":
        return "Build the package with colcon, and source the workspace's install/setup.bash."
    package = _FROM_APT.get(module, f"ros-$ROS_DISTRO-{module.replace('_', '-')}")
    return f"Run `sudo apt install {package.replace('$ROS_DISTRO', distribution)}`."
