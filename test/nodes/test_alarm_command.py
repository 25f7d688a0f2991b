"""The user's program gets each alarm as data, and can neither stall nor end the monitor."""

import shlex
import sys
import time
from pathlib import Path

import pytest

from simgap_ros.errors import InputError
from simgap_ros.nodes.monitor import alarm_command
from simgap_ros.nodes.monitor.alarm_command import AlarmCommand


def until(command, condition):
    deadline = time.monotonic() + 60.0
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
        command.review()


def test_the_text_and_the_arguments_reach_the_program_and_no_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, text = tmp_path / "a b; $(touch x)", '{"message": "`touch y` ü"}'
    command = AlarmCommand(f"tee {shlex.quote(str(file))}")
    command.run(text)
    command.close()
    assert list(tmp_path.iterdir()) == [file]
    assert (file.read_text("utf-8"), command.warning) == (text + "\n", "")


def test_a_failure_stands_as_a_warning_until_a_run_succeeds():
    command = AlarmCommand("grep -q good")
    command.run("bad")
    until(command, lambda: "status 1" in command.warning)
    command.run("good")
    until(command, lambda: not command.warning)


def test_a_program_that_hangs_without_reading_is_killed_and_no_alarm_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(alarm_command, "_TIME_LIMIT", 0.5)
    command = AlarmCommand(f"sh -c 'touch \"$0/$$\"; exec sleep 600' {tmp_path}")
    for _ in range(6):
        command.run("x" * 200_000)  # more than a pipe holds

    def ended():
        return [pid for pid in tmp_path.iterdir() if not Path("/proc", pid.name).exists()]

    until(command, lambda: len(ended()) == 6)
    assert "hung" in command.warning


def test_a_program_that_has_gone_since_the_start_is_a_warning(tmp_path):
    program = tmp_path / "notify"
    program.symlink_to(sys.executable)
    command = AlarmCommand(str(program))
    program.unlink()
    command.run("{}")
    assert "did not start" in command.warning


@pytest.mark.parametrize(
    "text", ["no-such-program --now", "mail 'open", "~nobody-here/notify", "/"]
)
def test_a_command_that_cannot_run_is_refused_at_the_start(text):
    with pytest.raises(InputError, match="alarm_command"):
        AlarmCommand(text)
