"""Each layer imports only from those above it, never in a circle, and ROS stays at the edge."""

import ast
import subprocess
import sys
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from os.path import commonprefix
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "simgap_ros"
LAYERS = (
    ("__init__", "errors", "arrays", "settings", "executable", "text", "markdown"),
    ("gaussian", "forked", "outputs", "workers"),
    ("model",),
    ("signals",),
    ("logs",),
    ("simulation",),
    ("twin",),
    ("noise",),
    ("calibration",),
    ("excitation", "tools"),
    ("findings",),
    ("force",),
    ("estimation",),
    ("detection",),
    ("tracking",),
    ("monitoring",),
    ("store",),
    ("session", "playback"),
    ("drives",),
    ("validation", "transfer", "trend"),
    ("datasets",),
    ("report",),
    ("api", "web"),
    ("msg", "srv", "nodes"),
    ("cli",),
    ("__main__",),
)
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
ROS = ("rclpy", "rcl_interfaces", "builtin_interfaces", "std_srvs", "message_filters", "launch")


@cache
def imports(path):
    """Every name imported anywhere in the file, inside functions too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


@pytest.fixture(scope="module")
def edges():
    return [
        (path.relative_to(PACKAGE), name.split("."))
        for path in sorted(PACKAGE.rglob("*.py"))
        for name in imports(path)
    ]


def part_of(path):
    return path.parts[0].removesuffix(".py")


def test_each_layer_imports_only_from_those_above_it(edges):
    inside = [(path, name) for path, name in edges if name[0] == "simgap_ros" and len(name) > 1]
    upward = [
        f"{path} imports {'.'.join(name)}"
        for path, name in inside
        if name[1] != "__version__" and DEPTH[name[1]] > DEPTH[part_of(path)]
    ]
    assert inside and not upward


def module_of(name):
    """The parts of the module that holds an imported name, or None for generated messages."""
    for length in range(len(name), 1, -1):
        path = PACKAGE.joinpath(*name[1:length])
        if path.with_suffix(".py").is_file():
            return tuple(name[1:length])
        if (path / "__init__.py").is_file():
            return (*name[1:length], "__init__")
    return None


def cycle_among(pairs):
    """A cycle of (importer, imported) modules, where each folder counts as one to its siblings."""
    graph = defaultdict(set)
    for importer, imported in pairs:
        depth = len(commonprefix([importer, imported])) + 1
        if importer != imported:
            graph["/".join(importer[:depth])].add("/".join(imported[:depth]))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_files_or_subfolders_import_each_other_in_a_circle(edges):
    pairs = [
        (path.with_suffix("").parts, module)
        for path, name in edges
        if name[0] == "simgap_ros" and (module := module_of(name))
    ]
    assert pairs and cycle_among(pairs) == []


def test_a_circle_through_two_subfolders_is_noticed():
    one_way = [(("a", "b", "x"), ("a", "c", "y"))]
    assert cycle_among(one_way) == []
    assert set(cycle_among([*one_way, (("a", "c", "z"), ("a", "b", "w"))])) == {"a/b", "a/c"}


@pytest.mark.parametrize(
    ("folder", "barred"),
    [("simgap_ros", {"benchmarks", "rigs"}), ("rigs", {"benchmarks"}), ("test", {"benchmarks"})],
)
def test_only_the_benchmarks_need_the_benchmarks(folder, barred):
    paths = list((PACKAGE.parent / folder).rglob("*.py"))
    assert paths
    assert [path for path in paths for name in imports(path) if name.split(".")[0] in barred] == []


def test_only_the_nodes_import_ros(edges):
    def is_ros(name):
        generated = name[:2] in (["simgap_ros", "msg"], ["simgap_ros", "srv"])
        return generated or name[0] in ROS or name[0].endswith("_msgs") or "rosidl" in name[0]

    assert {part_of(path) for path, name in edges if is_ros(name)} == {"nodes"}


@pytest.mark.slow
def test_the_api_and_the_help_work_without_ros():
    script = (
        "import sys; sys.modules['rclpy'] = None\n"
        "import simgap_ros.api\n"
        "from simgap_ros.cli.main import simgap; simgap(['--help'])"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


@pytest.mark.slow
def test_the_loop_starts_without_the_slowest_imports():
    script = (
        "import sys, simgap_ros.cli.replay\n"
        "print(*{'scipy.signal', 'scipy.stats', 'scipy.optimize', 'mujoco'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
