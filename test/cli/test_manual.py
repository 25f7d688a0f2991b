import subprocess
import sys
from pathlib import Path

import click

from simgap_ros.cli.main import COMMANDS, simgap
from simgap_ros.cli.manual import manual

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"


def leaves():
    for name in COMMANDS:
        command = simgap.get_command(click.Context(simgap), name)
        parts = command.commands if isinstance(command, click.Group) else {"": command}
        yield from ((f"{name} {part}".strip(), leaf) for part, leaf in parts.items())


def test_the_commands_page_is_current():
    remedy = "run: python -m simgap_ros.cli.manual > docs/commands.md"
    assert PAGE.read_text("utf-8") == manual(), remedy


def test_every_option_is_explained_and_every_command_but_run_takes_json():
    for name, command in leaves():
        options = [option for option in command.params if isinstance(option, click.Option)]
        assert command.help and all(option.help for option in options), name
        assert any("--json" in option.opts for option in options) == (name != "run"), name


def test_the_help_lists_every_command_without_importing_one():
    script = (
        "import sys; from simgap_ros.cli.main import simgap\n"
        "simgap(['--help'], standalone_mode=False)\n"
        "assert [name for name in sys.modules if '.cli.' in name] == ['simgap_ros.cli.main']\n"
        "assert 'numpy' not in sys.modules"
    )
    listing = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(f"\n  {name} " in listing for name in COMMANDS)
