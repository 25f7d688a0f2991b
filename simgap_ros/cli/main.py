"""The `simgap` entry point. A command's module is imported only when it is called."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from simgap_ros import __version__
from simgap_ros.errors import UNUSABLE_INPUT, SimgapError
from simgap_ros.executable import missing_module

# By topic, in the order of a first day's use: the module that holds each command, and its job in a
# line. The jobs stand here so that the help lists them without importing any command.
_TOPICS = {
    "Watch an arm": {
        "demo": ("demo", "Watch a simulated arm at work."),
        "run": ("run", "Watch a live arm until Ctrl-C."),
        "play": ("play", "Send a designed motion to a trajectory controller. This moves the arm."),
    },
    "Ask or tell a running monitor": {
        "status": ("status", "Show its state, its load, its open alarms and what to do."),
        "acknowledge": ("services", "Close ended alarms, and accept what stands."),
        "withdraw": ("services", "End every tolerance."),
        "declare": ("services", "Say what the flange now carries."),
        "pause": ("services", "Stop auditing, for intended contact."),
        "resume": ("services", "Go on auditing."),
        "recalibrate": ("services", "Gather motion and fit now."),
        "accept": ("services", "Adopt the candidate that waits."),
        "rollback": ("services", "Return to the twin before the last adoption."),
        "recommission": ("services", "Learn the baseline anew."),
        "tare": ("tare", "Zero the force sensor."),
        "set-load": ("set_load", "Hand the measured load to Franka's set_load service."),
    },
    "Work on recordings": {
        "inspect": ("inspect", "Show what is understood of a log, and what is wrong with it."),
        "commission": ("commission", "Learn one arm's baseline and noise."),
        "replay": ("replay", "Run the live loop over a log, as fast as it goes."),
        "weigh": ("weigh", "Weigh the flange load, from logs or on the running monitor."),
        "calibrate": ("calibrate", "Find what has changed on the arm."),
        "drives": ("drives", "Identify the drives and their controller."),
        "annotate": ("annotate", "Give each frame of a dataset its force and held mass."),
        "trend": ("trend", "Follow one arm's wear and sensors over many recordings."),
        "validate": ("validate", "Judge a twin on logs that it was not fitted on."),
    },
    "Use what was learnt": {
        "tools": ("tools", "List, name, add, forget and export known tools."),
        "history": ("history", "Show a monitor's events, payloads and friction over time."),
        "edit": ("edit", "Edit a twin, and say whether the data decide the outcome."),
        "excite": ("excite", "Design the motion that teaches the most."),
        "export": ("export", "Write a calibration into another model of the same arm."),
        "randomize": ("randomize", "Draw twins about a calibration."),
        "trials": ("trials", "Estimate a real mean with the twin, or certify a failure rate."),
    },
}
COMMANDS = {name: module for topic in _TOPICS.values() for name, (module, _) in topic.items()}
_YOUNG_OBJECTS = 50_000  # before a collection; a batch of messages is thousands of tuples


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """A module holds one `command`, or a dictionary of `commands` by name."""
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"simgap_ros.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, "command", None) or module.commands[cmd_name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, topic in _TOPICS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), job) for name, (_, job) in topic.items()])

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().main(*arguments, **options)
        except SimgapError as error:
            problem = str(error)
        except OSError as error:
            problem = f"{error}. Check the path, its permissions and the free disk space."
        except ModuleNotFoundError as error:
            problem = str(missing_module(error.name or ""))
        click.echo(f"simgap: {problem}", err=True)
        sys.exit(UNUSABLE_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="simgap")
def simgap() -> None:
    """Keep a robot arm's digital twin true while the arm works."""


def main() -> None:
    # The matrices are small: more BLAS threads would only take cores from the robot's driver.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        simgap(prog_name="simgap")
    finally:
        gc.freeze()  # or the exit would walk every module in search of garbage
