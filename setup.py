"""pip's route to CMakeLists.txt. What CMake installs goes into the environment, a ROS prefix."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import files
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Command, Distribution, setup

SOURCE = Path(__file__).resolve().parent
SITE_PACKAGES = Path(os.path.relpath(sysconfig.get_path("platlib"), sysconfig.get_path("data")))


def ros_prefix() -> Path:
    """Where the ROS wheels are. Under pip's build isolation that is not sys.prefix."""
    config = next(f for f in files("ros-ament-cmake") or () if f.name == "ament_cmakeConfig.cmake")
    return Path(config.locate()).resolve().parents[3]


def build_with_cmake(build: Path, staging: Path) -> None:
    prefix = str(ros_prefix())
    environment = {**os.environ, "AMENT_PREFIX_PATH": prefix, "CMAKE_PREFIX_PATH": prefix}
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": staging,
        "PYTHON_INSTALL_DIR": SITE_PACKAGES,
        "Python3_EXECUTABLE": sys.executable,
        "SIMGAP_PYTHON": "/usr/bin/env python3",  # a wheel cannot know its future interpreter
    }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    for arguments in (
        ["-S", SOURCE, "-B", build, "-G", "Ninja", *definitions],
        ["--build", build],
        ["--install", build, "--strip"],
    ):
        subprocess.run(["cmake", *map(str, arguments)], env=environment, check=True)


def is_left_to_setuptools(path: Path) -> bool:
    """Whether a staged file is a hand-written module, the `simgap` script, or Python metadata."""
    if path.parts[0] == "bin" or "__pycache__" in path.parts:
        return True
    if not path.is_relative_to(SITE_PACKAGES):
        return False
    module = path.relative_to(SITE_PACKAGES)
    return module.parts[0].endswith(".egg-info") or (SOURCE / module).exists()


class InstallRosFiles(Command):
    """Installs the generated messages, their libraries, the node executables and share/."""

    user_options = []

    def initialize_options(self) -> None:
        self.install_dir = None
        self.outputs = []

    def finalize_options(self) -> None:
        self.set_undefined_options("install", ("install_data", "install_dir"))

    def run(self) -> None:
        # Always afresh: CMake would remember the previous build's deleted ROS prefix.
        with TemporaryDirectory() as scratch:
            staging = Path(scratch, "staging")
            build_with_cmake(Path(scratch, "build"), staging)
            for staged in sorted(staging.rglob("*")):
                path = staged.relative_to(staging)
                if staged.is_file() and not is_left_to_setuptools(path):
                    target = self.install_dir / path
                    target.parent.mkdir(parents=True, exist_ok=True)
                    self.outputs.append(str(shutil.copy(staged, target)))

    def get_outputs(self) -> list[str]:
        return self.outputs


class RosDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        """The wheel is for one platform and one Python."""
        return True

    def has_data_files(self) -> bool:
        return True

    def has_data(self) -> bool:
        """An editable install asks this instead of `has_data_files`."""
        return True


setup(distclass=RosDistribution, cmdclass={"install_data": InstallRosFiles})
