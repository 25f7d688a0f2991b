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
    assert (file.read_text("utf-8"), command.warnings) == (text + "\n", [])


def outcomes(command):
    return [(event.kind, event.alarm_id) for event in command.take_outcomes(0.0)]


def test_another_alarms_success_does_not_clear_a_failure():
    command, told = AlarmCommand("grep -q good"), []
    command.run("bad", 1)
    until(command, lambda: "status 1" in "".join(command.warnings))
    command.run("good", 2)
    until(command, lambda: told.extend(outcomes(command)) or len(told) == 2)
    command.close()
    assert told == [("undelivered", 1), ("delivered", 2)] and command.warnings


@pytest.mark.parametrize("restart", [False, True])
def test_a_failed_alarm_is_tried_until_it_arrives_and_then_no_more(tmp_path, restart):
    def started():
        command = AlarmCommand(f"sh -c 'cat >> \"$0\"' {tmp_path}/network/mail")
        command.keep_in(tmp_path)
        return command

    command = started()
    command.run("fire", 7)
    until(command, lambda: command.warnings)
    assert outcomes(command) == [("undelivered", 7)]
    (tmp_path / "network").mkdir()
    command = started() if restart else command  # without a `close`, as after a kill
    until(command, lambda: not command.warnings)
    assert outcomes(command) == [("delivered", 7)]
    later = started()
    later.review(), later.close()
    assert (tmp_path / "network/mail").read_text() == "fire\n"


def test_a_full_backlog_gives_up_its_oldest_and_says_so(monkeypatch):
    monkeypatch.setattr(alarm_command, "_BACKLOG", 1)
    command = AlarmCommand("false")
    command.run("", 1)
    until(command, lambda: command.warnings)
    command.run("", 2)
    assert "Alarm 1 is given up" in command.take_outcomes(0.0)[-1].message
    command.close()


def test_a_program_that_hangs_without_reading_is_killed_and_no_alarm_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(alarm_command, "_TIME_LIMIT", 0.5)
    command = AlarmCommand(f"sh -c 'touch \"$0/$$\"; exec sleep 600' {tmp_path}")
    for _ in range(6):
        command.run("x" * 200_000)  # more than a pipe holds

    def ended():
        return [pid for pid in tmp_path.iterdir() if not Path("/proc", pid.name).exists()]

    until(command, lambda: len(ended()) >= 6)
    assert "hung" in command.warnings[0]
    monkeypatch.setattr(alarm_command, "_FAREWELL", 0.0)
    command.close()


def test_a_program_that_has_gone_since_the_start_is_a_warning(tmp_path):
    program = tmp_path / "notify"
    program.symlink_to(sys.executable)
    command = AlarmCommand(str(program))
    program.unlink()
    command.run("{}")
    assert "did not start" in command.warnings[0]


@pytest.mark.parametrize(
    "text", ["no-such-program --now", "mail 'open", "~nobody-here/notify", "/"]
)
def test_a_command_that_cannot_run_is_refused_at_the_start(text):
    with pytest.raises(InputError, match="alarm_command"):
        AlarmCommand(text)
