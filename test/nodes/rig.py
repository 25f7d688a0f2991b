"""Real nodes in real processes, with the test as their driver and their audience.

Tests judge by sample time. Wall time only bounds a wait, generously, so a busy machine passes.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from simgap_ros.model.load import load_arm
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox
from simgap_ros.nodes.support.isolation import isolated_environment
from simgap_ros.nodes.support.messages import stamp
from simgap_ros.nodes.support.supervisor import NodeSpec, tie_to_parent
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

DEADLINE = 30.0  # wall seconds for any one wait
EPOCH = 1_700_000_000.0  # the stamp of a test driver's time 0
RATE = 200.0  # Hz, where a test is not about the rate
CHUNK = 0.4  # s of samples that a test driver sends before it looks at the monitor

arm_of = cache(load_arm)


def own_graph(folder):
    """Its variables. Parallel workers keep their own domains, since two might pick one at once."""
    domain = int(os.environ["ROS_DOMAIN_ID"]) if "PYTEST_XDIST_WORKER" in os.environ else None
    checked = {"ROS_PYTHON_CHECK_FIELDS": "1"}  # as Humble always does
    return {**isolated_environment(domain), "ROS_HOME": str(folder / "ros"), **checked}


def moving(start, end, tool=None, robot="fr3", rate=RATE):
    """Noisy samples of one endless sweep, with a tool's ten parameters on the flange."""
    arm = arm_of(robot)
    coefficients = with_tool(arm, arm.nominal, tool)
    motion, seed = fourier_motion(arm, 1), round(start * 1000)
    return synthetic_samples(arm, motion, end - start, coefficients, rate, seed, start=start)


def extra(message):
    return {pair.key: pair.value for pair in message.extra}


def seconds(time):
    return time.sec + time.nanosec * 1e-9


def joint_states(samples, names, epoch=EPOCH):
    for moment, position, torque in zip(
        samples.time, samples.position, samples.torque, strict=True
    ):
        message = JointState(name=list(names), position=position.tolist(), effort=torque.tolist())
        message.header.stamp = stamp(epoch + moment)
        yield message


class Process:
    """In a process group of its own, so that it can be given a terminal's Ctrl-C."""

    def __init__(self, command, stem, environment=None):
        self._files = [stem.with_suffix(suffix) for suffix in (".out", ".err")]
        self.expected = False  # that it ends
        with self._files[0].open("w") as out, self._files[1].open("w") as err:
            self.popen = subprocess.Popen(
                command,
                stdout=out,
                stderr=err,
                env={**os.environ, **(environment or {})},
                start_new_session=True,
                preexec_fn=tie_to_parent,
            )

    @property
    def stdout(self):
        return self._files[0].read_text()

    @property
    def stderr(self):
        return self._files[1].read_text()

    def signal(self, number):
        self.expected = True
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def members(self):
        """The command lines of the live processes in its group, by process id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, _, group = (folder / "stat").read_text().rpartition(")")[2].split()[:3]
                if int(group) == self.popen.pid and state != "Z":
                    found[int(folder.name)] = (folder / "cmdline").read_text()
        return found


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self._processes, self._stations = [], []
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._executor = SingleThreadedExecutor(context=self._context)

    def node(self, name, namespace="/", **options):
        node = rclpy.create_node(name, namespace=namespace, context=self._context, **options)
        self._executor.add_node(node)
        return node

    def station(self, namespace="/", robot="fr3"):
        self._stations.append(Station(self, namespace, robot))
        return self._stations[-1]

    def start(self, name, namespace="/", ros_arguments=(), **parameters):
        plain = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
        arguments = ["--ros-args", "-r", f"__ns:={namespace}", *ros_arguments]
        return self._spawn(NodeSpec(name, plain).command(arguments), name)

    def simgap(self, *arguments, environment=None):
        command = [sys.executable, "-m", "simgap_ros", *map(str, arguments)]
        return self._spawn(command, "simgap", environment)

    def ask(self, *arguments, status=0):
        """Run a command to its end, and return its JSON."""
        command = self.simgap(arguments[0], "--json", *arguments[1:])
        assert self.end_of(command) == status, command.stderr
        return json.loads(command.stdout)

    def until(self, condition):
        """Spin until the condition holds, and return its value. A node's crash ends the wait."""
        deadline = time.monotonic() + DEADLINE
        while not (value := condition()):
            for process in self._processes:
                assert process.expected or not process.popen.poll(), process.stderr
            assert time.monotonic() < deadline, "\n".join(
                p.stdout + p.stderr for p in self._processes
            )
            self._executor.spin_once(timeout_sec=0.02)
            for station in self._stations:
                station.listen()
        return value

    def end_of(self, process):
        """Its exit status. No process may end in a traceback."""
        process.expected = True
        self.until(lambda: process.popen.poll() is not None)
        assert "Traceback" not in process.stderr, process.stderr
        return process.popen.returncode

    def stop(self, process, number=signal.SIGINT):
        process.signal(number)
        return self.end_of(process)

    def close(self):
        for process in self._processes:
            if process.members():
                # A clean end gives back its shared memory; one that takes too long is killed.
                process.signal(signal.SIGTERM)
                process.signal(signal.SIGCONT)
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.popen.wait(5.0)
            if process.members():
                process.signal(signal.SIGKILL)
            process.popen.wait()
        nodes = self._executor.get_nodes()
        self._executor.shutdown()
        for node in nodes:
            node.destroy_node()
        self._context.shutdown()

    def _spawn(self, command, name, environment=None):
        stem = self.folder / f"{len(self._processes)}-{name}"
        self._processes.append(Process(command, stem, environment))
        return self._processes[-1]


class Station:
    """One namespace: the driver's side of it, and all that its monitor has published."""

    def __init__(self, rig, namespace, robot):
        self.rig, self.namespace, self.robot, self.arm = rig, namespace, robot, arm_of(robot)
        self.node = rig.node("test_driver", namespace)
        # Statuses come first, so that whatever was published before one has been heard with it.
        outputs = {**topics.OUTPUTS, "/diagnostics": (DiagnosticArray, topics.RELIABLE)}
        self._inboxes = {
            name: Inbox(self.node, kind, name, QoSProfile(depth=1000, durability=qos.durability))
            for name, (kind, qos) in outputs.items()
        }
        self.heard = {name: [] for name in outputs}
        self.sent = 0
        self._publisher, self._clients = None, {}

    def listen(self):
        """In batches, since waking an executor for each message would cost more than the nodes."""
        for name, inbox in self._inboxes.items():
            kind = inbox.message_type
            self.heard[name] += [deserialize_message(data, kind) for data, _ in inbox.take()]

    def monitor(self, **parameters):
        """Start a monitor that keeps no state and listens to this driver, unless told otherwise."""
        usual = {"robot": self.robot, "topic": "joint_states", "state": "none", "mounted": "bare"}
        self.heard[topics.STATUS].clear()
        self.sent = 0
        return self.rig.start("monitor", self.namespace, **(usual | parameters))

    def calibrator(self):
        return self.rig.start("calibrator", self.namespace, niceness=0)

    def watching(self, **parameters):
        """Both nodes, commissioned on the sweep's first 11 s."""
        nodes = self.monitor(**parameters), self.calibrator()
        self.await_status(lambda status: status.calibrator != "absent")
        self.drive(moving(0, 11, robot=self.robot))
        self.await_event("commissioned")
        return nodes

    def newest(self, name):
        return self.heard[name][-1] if self.heard[name] else None

    @property
    def status(self):
        return self.newest(topics.STATUS)

    def events(self, *kinds):
        return [event for event in self.heard[topics.EVENTS] if not kinds or event.kind in kinds]

    def await_status(self, condition=lambda status: True):
        return self.rig.until(lambda: self.status and condition(self.status) and self.status)

    def await_outputs(self):
        """A simulator or a player waits for the monitor, but not for this station's ears."""
        self.await_status(lambda status: status.calibrator != "absent")
        self.rig.until(lambda: all(map(self.node.count_publishers, (topics.ALARM, topics.EVENTS))))

    def await_event(self, kind, count=1):
        self.rig.until(lambda: len(self.events(kind)) >= count)
        return self.events(kind)[count - 1]

    def await_diagnostic(self, name, condition):
        def found():
            entries = (e for array in self.heard["/diagnostics"][-4:] for e in array.status)
            return next((e for e in entries if e.name.endswith(name) and condition(e)), None)

        return self.rig.until(found)

    def advertise(self, topic="joint_states", qos=topics.STREAM, kind=JointState):
        self._publisher = self.node.create_publisher(kind, topic, qos)
        return self._publisher

    def withdraw(self):
        self.node.destroy_publisher(self._publisher)
        self._publisher = None

    def connect(self):
        """Wait until the monitor and this driver have found each other, both ways."""
        publisher = self._publisher or self.advertise()
        self.await_status()
        self.rig.until(publisher.get_subscription_count)
        seen = len(self.heard[topics.STATUS])
        self.rig.until(lambda: len(self.heard[topics.STATUS]) > seen)
        return publisher

    def drive(self, samples, messages=None, wait_for_fits=True):
        """Publish as fast as the monitor takes them, and return once it has them all."""
        publisher = self._publisher if self.sent and self._publisher else self.connect()
        messages = iter(messages or joint_states(samples, self.arm.joint_names))
        _, counts = np.unique((samples.time - samples.time[0]) // CHUNK, return_counts=True)
        for count in counts.tolist():
            self.await_status(partial(_has_taken, self.sent - count, wait_for_fits))
            for _ in range(count):
                publisher.publish(next(messages))
            self.sent += count
        self.await_status(partial(_has_taken, self.sent, wait_for_fits))

    def trickle(self, samples):
        """Keep the stream alive, slowly, while the test waits for other things."""
        messages = joint_states(samples, self.arm.joint_names)
        self.node.create_timer(0.05, lambda: self._publisher.publish(next(messages)))

    def call(self, name, kind=Trigger, **request):
        name = name if "/" in name else f"simgap/{name}"
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        self.rig.until(self._clients[name].service_is_ready)
        reply = self._clients[name].call_async(kind.Request(**request))
        self.rig.until(reply.done)
        return reply.result()

    def set(self, name, value):
        """As `ros2 param set` does."""
        change = [Parameter(name, value=value).to_parameter_msg()]
        return self.call("simgap_monitor/set_parameters", SetParameters, parameters=change).results[
            0
        ]


def _has_taken(count, wait_for_fits, status):
    fitting = wait_for_fits and status.calibrator == "working"
    return status.samples >= count and not fitting
