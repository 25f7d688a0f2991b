import json

import pytest
from click.testing import CliRunner

from rigs.lab import NO_MODELS, Lab
from simgap_ros.cli.main import simgap


class Soft:
    """An arm with soft gains, twice its model's friction and a delay, as `simgap drives` saw it."""

    delay = 0.008

    def __init__(self, folder):
        self.lab = lab = Lab("fr3", 1, firmness=0.1, drives=(2.0, 2.5), delay=self.delay)
        lab.wave(12)
        self.run = lab.record()
        self.log = self.run.write(folder / "fit.csv", 2, ("q_cmd",))
        lab.roam(8, 0.4)
        self.other = lab.record()
        self.other_log = self.other.write(folder / "other.csv", 2, ("q_cmd", "tau_cmd"))
        self.output = folder / "twin"
        result = self.simgap(
            "drives", self.log, "--robot", "fr3", "--output", self.output, "--json"
        )
        assert result.exit_code == 0, result.output
        self.json = self.printed(result)

    @staticmethod
    def simgap(*arguments):
        return CliRunner().invoke(simgap, [str(argument) for argument in arguments])

    @staticmethod
    def printed(result):
        return json.loads(result.stdout[result.stdout.index("{") :])


@pytest.fixture(scope="session")
def soft(tmp_path_factory):
    if NO_MODELS:
        pytest.skip(NO_MODELS)
    return Soft(tmp_path_factory.mktemp("soft"))
