"""The monitor node's parts without a graph: from samples to everything that people are shown."""

import json
from dataclasses import replace
from functools import cache
from itertools import count
from unittest.mock import Mock

import numpy as np

from simgap_ros import api
from simgap_ros.cli.status import tell_status
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.nodes.monitor.health import HealthChecks, InputHealth
from simgap_ros.nodes.monitor.snapshot import snapshot
from simgap_ros.nodes.monitor.transcript import Transcript, strict_json
from simgap_ros.nodes.monitor.watch import Watch
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import NANOSECONDS, RawSamples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.tool import Tool
from simgap_ros.web.board import Board

ARM = load_arm("fr3")
MOTION = fourier_motion(ARM, 7)
EPOCH = 1_700_000_000 * NANOSECONDS
RATE = 250.0


def body(mass):
    return inertia.parameters(mass, (0.01, 0.0, 0.08), 0.002 * mass * np.eye(3))


@cache
def baseline():
    samples = synthetic_samples(ARM, MOTION, 12.0, rate=RATE, seed=99)
    log = api.log_from_arrays(ARM, samples.time, samples.position, samples.torque)
    return api.commission(ARM, log, settings=Settings(mounted="bare"))


class Monitor:
    def __init__(self, folder, mounted_origin="declared", **settings):
        start = replace(baseline().fit, mounted_origin=mounted_origin)
        self.session = Session(ARM, Settings(**settings), baseline=start)
        self.folder, self.transcript = folder, Transcript(folder, Mock())
        self.watch = Watch(ARM, Intake(ARM), self.session, Mock(), self.transcript, lambda: EPOCH)
        self.time, self.silence = 0.0, 0.0
        ticks = count(0.0, 1e-6)  # the board draws once for each moment
        self.board = Board(lambda: self.time + next(ticks))

    def carry(self, mass, seconds):
        coefficients = with_tool(ARM, ARM.nominal, body(mass) if mass else None)
        for _ in range(seconds):
            seed = round(self.time)
            new = synthetic_samples(ARM, MOTION, 1.0, coefficients, RATE, seed, start=self.time)
            stamps = EPOCH + np.round(new.time * NANOSECONDS).astype(int)
            raw = RawSamples(ARM.joint_names, stamps, None, new.position, new.torque)
            self.watch.consume(raw, paused=False)
            self.time += 1.0
            self.publish()

    def declare(self, name, mass):
        self.watch.tell(self.session.handle(self.session.loop.declare(Tool(name, body(mass)))))

    def acknowledge(self):
        self.watch.tell(self.session.handle(self.session.loop.acknowledge()))

    def publish(self):
        self.watch.refresh()
        status, health = self.watch.status, InputHealth("/js", 1, 0, RATE, self.silence)
        self.checks = HealthChecks().run(status, health, ARM, self.session.loop.adopted)
        text = strict_json(snapshot(status, health, self.checks, self.watch) | {"namespace": "/"})
        self.board.take(text)
        return json.loads(text)

    def shown(self, capsys):
        """The page, `simgap status`, the diagnostics, and the run's last words and report."""
        told = tell_status(self.publish())
        capsys.readouterr()
        self.transcript.finish(ARM, self.session.loop.adopted, self.watch.status, 1, 0)
        texts = {
            "page": self.board.html().decode(),
            "status": told,
            "diagnostics": next(each.message for each in self.checks if each.name == "Auditor"),
            "ending": capsys.readouterr().out,
            "report": (self.folder / "report.html").read_text(),
        }
        return {name: " ".join(text.split()) for name, text in texts.items()}
