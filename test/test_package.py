"""The package's descriptions agree with each other and with the code."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import simgap_ros
from simgap_ros.executable import missing_module
from simgap_ros.model.preset import PRESET_NAMES

ROOT = Path(__file__).resolve().parents[1]


def test_ros_and_python_give_the_same_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == simgap_ros.__version__


def test_every_node_with_a_main_is_installed_as_an_executable():
    installed = re.search(r"set\(nodes (.*)\)", (ROOT / "CMakeLists.txt").read_text())[1].split()
    nodes = ROOT / "simgap_ros/nodes"
    modules = [path.stem for path in nodes.glob("*.py") if "\ndef main(" in path.read_text()]
    packages = [path.parent.name for path in nodes.glob("*/__main__.py")]
    assert sorted(installed) == sorted(modules + packages)


def test_a_wheel_gets_every_file_of_the_package(tmp_path):
    """An editable install would not notice a preset or a template that is left behind."""

    def files(root):
        paths = (root / "simgap_ros").rglob("*")
        return {p.relative_to(root) for p in paths if p.is_file() and "__pycache__" not in p.parts}

    build = [sys.executable, "setup.py", "--quiet", "build_py", "--build-lib", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True, timeout=120)
    assert files(tmp_path) == files(ROOT)


@pytest.mark.parametrize("preset", PRESET_NAMES)
def test_the_notice_credits_every_preset(preset):
    assert f"{preset}.yaml" in (ROOT / "NOTICE").read_text()


@pytest.mark.parametrize(
    ("distribution", "module", "remedy"),
    [
        ("humble", "pinocchio", "sudo apt install ros-humble-pinocchio"),
        ("jazzy", "message_filters", "sudo apt install ros-jazzy-message-filters"),
        ("jazzy", "scipy.signal", "sudo apt install python3-scipy"),
        ("humble", "mujoco", "scripts/ros-venv"),
        ("", "mujoco", "pip install ."),
    ],
)
def test_a_missing_module_gets_the_remedy_of_its_install(monkeypatch, distribution, module, remedy):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    error = missing_module(module)
    assert module in error.cause
    assert remedy in error.remedy


def test_an_executable_without_its_dependencies_says_so_without_a_traceback():
    start = "from simgap_ros.executable import run; run('simgap_ros.nodes.monitor')"
    bare_python = [sys.executable, "-S", "-E", "-c", start]
    result = subprocess.run(bare_python, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert "is missing" in result.stderr
    assert "Traceback" not in result.stderr
