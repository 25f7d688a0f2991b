"""The names that users' programs can rely on, read from the code as it runs, one to a line.

store/samples/released_names.json holds those of the release. A later release adds its own.
"""

import dataclasses
import inspect
import json
import re
import runpy
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import MagicMock, patch

import click
import numpy as np
from click.testing import CliRunner

import simgap_ros
from simgap_ros import api
from simgap_ros.cli.main import simgap
from simgap_ros.monitoring.events import EVENT_KINDS
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples

ROOT = Path(simgap_ros.__file__).parents[1]
DOCUMENTED = ("model.load", "simulation.faults", "simulation.motion")
_COMMANDS = (
    "inspect bare.csv --robot fr3",
    "commission bare.csv --robot fr3 --mounted bare --output baseline.json",
    "calibrate tool.csv --robot fr3 --baseline baseline.json --output twin",
    "replay both.csv --robot fr3 --baseline baseline.json --output replayed",
    "validate tool.csv --robot fr3 --calibration twin --tolerance-nm 0.3 --tolerance-mm 1",
    "edit twin --clear link7 --output edited",
    "excite --robot fr3 --duration 4 --output motion.csv",
    "export twin --into twin/twin.urdf --output exported.urdf",
    "randomize twin --count 2 --output drawn",
    "trials pairs.csv --cost-ratio 0.01",
    "trials failures.csv --failure-rate 0.05",
    "tools add brick --mass 2.4 --state state",
    "tools list --state state",
    "history --state state",
)
# The stand-ins wait for more subscribers than will ever come, so that nothing is computed.
_NODES = {
    "monitor": ("robot:=fr3", "topic:=joint_states", "state:=none"),
    "calibrator": (),
    "simulator": ("subscribers:=100",),
    "player": ("log:=bare.csv", "robot:=fr3", "subscribers:=100"),
    "recorder": ("bag:=bag",),
    "visualizer": (),
}


def flags(command=simgap, path="simgap"):
    context = click.Context(command)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield from (f"{path} argument {index}" for index in range(len(arguments)))
    options = [each for each in command.params if each not in arguments]
    for option in options:
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}" + " VALUE" * option.nargs * (not option.is_flag)
            yield from (f"{path} {flag} {each}" for each in getattr(option.type, "choices", ()))
    yield f"{path} requires {[each.opts[0] for each in options if each.required]}"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from flags(command.get_command(context, name), f"{path} {name}")


def _arguments(title, function):
    """A new argument passes only if it has a default and moves no other."""
    parameters = list(inspect.signature(function).parameters.values())
    for index, each in enumerate(parameters):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else index
        yield f"{title}({place}: {each.name})"
        if isinstance(each.default, bool | int | float | str | tuple | None):
            yield f"{title}({each.name}={each.default!r})"
    yield f"{title} requires {[each.name for each in parameters if each.default is each.empty]}"


def _members(title, thing):
    yield title
    if inspect.isfunction(thing):
        yield from _arguments(title, thing)
    elif inspect.isclass(thing):
        yield from (f"{title} is a {base.__name__}" for base in thing.__mro__[1:-1])
        if dataclasses.is_dataclass(thing) or inspect.isfunction(thing.__init__):
            yield from _arguments(title, thing)
        source = "".join(map(inspect.getsource, filter(_is_ours, thing.__mro__)))
        fields = getattr(thing, "__dataclass_fields__", ())
        for name in {*dir(thing), *fields, *re.findall(r"self\.(\w+)", source)}:
            if not name.startswith("_"):
                yield from _members(f"{title}.{name}", getattr(thing, name, None))


def _is_ours(thing):
    return getattr(thing, "__module__", "").startswith("simgap_ros.")


def python_names():
    for name in api.__all__:
        yield from _members(f"api.{name}", getattr(api, name))
    for path in DOCUMENTED:
        for name, thing in vars(import_module(f"simgap_ros.{path}")).items():
            if _is_ours(thing) and not name.startswith("_"):
                yield from _members(f"{path}.{name}", thing)


def launch_names():
    """With stand-ins for `launch`, which comes with a ROS distribution only."""
    absent = ("launch", "launch.actions", "launch_ros.actions", "launch_ros.parameter_descriptions")
    with patch.dict(sys.modules, {name: MagicMock() for name in absent}):
        sys.modules.pop("simgap_ros.nodes.launching", None)
        launching = import_module("simgap_ros.nodes.launching")
        for name in ("DOMAIN", "ROBOT", "Argument", "Graph", "describe"):
            yield from _members(f"nodes.launching.{name}", getattr(launching, name))
        declare = sys.modules["launch.actions"].DeclareLaunchArgument
        for path in (ROOT / "launch").glob("*.launch.py"):
            declare.reset_mock()
            runpy.run_path(str(path))["generate_launch_description"]()
            yield from (f"{path.name} {call.args[0]}" for call in declare.call_args_list)


def message_fields():
    """A message's whole layout is one name, since it may not even gain a field."""
    for path in (*ROOT.glob("msg/*.msg"), *ROOT.glob("srv/*.srv")):
        lines = (" ".join(line.split("#")[0].split()) for line in path.read_text().splitlines())
        yield f"{path.name}: {'; '.join(filter(None, lines))}"


def kinds_and_states():
    yield from (f"event {kind}" for kind in EVENT_KINDS)
    source = "".join(path.read_text() for path in ROOT.glob("simgap_ros/monitoring/**/*.py"))
    listed = re.search(r"string state +# (.*)", (ROOT / "msg/Status.msg").read_text())[1]
    yield from (f"state {name}" for name in listed.split(", ") if f'"{name}"' in source)


def write_inputs(folder):
    arm = api.load_arm("fr3")
    motion, loaded = fourier_motion(arm, 1), with_tool(arm, arm.nominal, TOOL)
    runs = [
        synthetic_samples(arm, motion, 10.0, coefficients, 100.0, seed, start=10.0 * seed)
        for seed, coefficients in enumerate((None, loaded))
    ]
    bare, tool = (np.column_stack([run.time, run.position, run.torque]) for run in runs)
    header = ",".join(["time", *(f"{kind}{j}" for kind in ("q", "tau") for j in range(1, 8))])
    for name, table in (("bare", bare), ("tool", tool), ("both", np.vstack([bare[500:], tool]))):
        np.savetxt(folder / f"{name}.csv", table, delimiter=",", header=header, comments="")
    pairs = (f"{np.sin(n) + 0.1 * np.cos(7 * n) if n < 30 else ''},{np.sin(n)}" for n in range(200))
    (folder / "pairs.csv").write_text("\n".join(["real,twin", *pairs]))
    (folder / "failures.csv").write_text("failed\n" + "0\n" * 80)


def _keys(path, value):
    """Every key's path. The items of a list share theirs."""
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _keys(path, item)


def json_keys():
    """Of what the commands print and store, in a working folder that holds `write_inputs`."""
    with api.Monitor(
        api.load_arm("fr3"), settings=api.Settings(commissioning_time=4.0), state="state"
    ) as monitor:
        monitor.replay("both.csv")
    for line in _COMMANDS:
        result = CliRunner().invoke(simgap, [*line.split(), "--json"], catch_exceptions=False)
        text = result.stdout.lstrip()
        assert text.startswith(("{", "[")), f"{line}: {result.output}"
        while text:
            document, end = json.JSONDecoder().raw_decode(text)
            yield from _keys(" ".join(line.split()[:2]) + " ", document)
            text = text[end:].lstrip()
    for name in ("baseline.json", "twin/calibration.json", "state/tools.json"):
        yield from _keys(f"{name} ", json.loads(Path(name).read_text()))


@contextmanager
def _running_nodes():
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"simgap_ros.nodes.{name}", "--ros-args"]
            + [word for parameter in parameters for word in ("-p", parameter)]
        )
        for name, parameters in _NODES.items()
    ]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def ros_names(enough, patience=90.0):
    """Each node's topics, services and parameters, gathered until `enough` are among them."""
    import rclpy
    from rcl_interfaces.srv import ListParameters
    from rclpy.executors import SingleThreadedExecutor

    context, found, asked = rclpy.Context(), set(), {}
    rclpy.init(args=[], context=context)
    probe, executor = (
        rclpy.create_node("probe", context=context),
        SingleThreadedExecutor(context=context),
    )
    executor.add_node(probe)
    roles = {
        "publishes": probe.get_publisher_names_and_types_by_node,
        "subscribes": probe.get_subscriber_names_and_types_by_node,
        "serves": probe.get_service_names_and_types_by_node,
    }
    with _running_nodes():
        deadline = time.monotonic() + patience
        while not enough <= found and time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.2)
            for node in (name for name in probe.get_node_names() if name.startswith("simgap_")):
                for role, ask in roles.items():
                    found |= {f"{node} {role} {name} {kinds[0]}" for name, kinds in ask(node, "/")}
                if node not in asked:
                    asked[node] = (
                        probe.create_client(ListParameters, f"/{node}/list_parameters"),
                        [],
                    )
                client, answers = asked[node]
                if client.service_is_ready():
                    answers.append(client.call_async(ListParameters.Request()))
                for answer in (each.result() for each in answers if each.done()):
                    found |= {f"{node} parameter {name}" for name in answer.result.names}
            time.sleep(0.1)
    probe.destroy_node()
    rclpy.shutdown(context=context)
    return found
