"""From a monitor's events to the page, the terminal, the diagnostics and the report."""

import html
import re

import pytest
from monitor_rig import Monitor

from simgap_ros.report import phrases

pytestmark = pytest.mark.slow


def headline(page):
    """Its tone and its sentence."""
    tone, sentence = re.search(r'<header[^>]* class="(\w+)".*?<h1.*?>(.*?)</h1>', page).groups()
    return tone, html.unescape(sentence)


def section(page, name):
    return re.sub("<.*?>", "", re.search(f'<section id="{name}".*?</section>', page)[0])


def agreed(shown):
    """The sentence that all five lead with."""
    sentence = headline(shown["page"])[1]
    assert headline(shown["report"])[1] == sentence
    assert all(sentence in shown[name][:250] for name in ("status", "diagnostics", "ending"))
    assert "`" not in shown["page"] + shown["report"]
    return sentence


def test_a_new_tool_is_the_headline_everywhere_before_and_after_it_is_acknowledged(
    tmp_path, capsys
):
    monitor = Monitor(tmp_path)
    monitor.carry(0, 3)
    monitor.carry(0.8, 10)
    before = monitor.shown(capsys)
    assert re.match(r"The flange carries 0\.[78]\d+ ± 0\.0\d+ kg more", agreed(before))
    assert headline(before["page"])[0] == "caution"
    assert before["page"].count("simgap acknowledge") == 1

    monitor.acknowledge()
    after = monitor.shown(capsys)
    assert agreed(after) == agreed(before)
    assert headline(after["page"])[0] == "good"


def test_a_dropped_part_leads_with_its_advice_once_the_twin_has_followed_it(tmp_path, capsys):
    monitor = Monitor(tmp_path)
    monitor.carry(0, 3)
    monitor.carry(0.8, 10)
    monitor.declare("gear", 0.35)
    monitor.carry(0.35, 5)
    monitor.carry(0, 8)
    shown = monitor.shown(capsys)
    assert "Dropped part" in agreed(shown)
    assert headline(shown["page"])[0] == headline(shown["report"])[0] == "bad"
    assert all("Check the gripper" in text for text in shown.values())
    assert shown["page"].count("Dropped part") == shown["status"].count("Dropped part") == 1


def test_an_alarm_is_told_once_by_the_wall_clock_and_moves_no_section(tmp_path, capsys):
    monitor = Monitor(tmp_path)
    monitor.carry(0, 3)
    calm = monitor.board.html().decode()
    monitor.carry(0.8, 1)
    (alarm,) = monitor.watch.status.alarms
    assert re.search(r"\d\d:\d\d:\d\d +ALARM", capsys.readouterr().out)
    shown = monitor.shown(capsys)
    assert agreed(shown) == alarm.message
    for name in ("page", "status", "diagnostics", "ending"):
        assert html.unescape(shown[name]).count(alarm.message) == 1
        assert phrases.clock(alarm.raised) in shown[name]
    assert re.findall('<section id="(.*?)"', calm) == re.findall(
        '<section id="(.*?)"', shown["page"]
    )
    assert "Record for longer" in shown["ending"] and "Record for longer" in shown["report"]


def test_under_an_unknown_tool_the_load_is_a_change_and_the_last_part_a_reading(tmp_path):
    monitor = Monitor(tmp_path, mounted_origin="unknown", expect="parts,contact")
    monitor.carry(0, 3)
    monitor.carry(0.5, 4)
    monitor.carry(0, 3)
    page = " ".join(monitor.board.html().decode().split())
    assert headline(page)[0] == "good"
    assert "Load change" in section(page, "load") and "Flange load" not in page
    assert float(re.search(r"([\d.]+) ±", section(page, "part"))[1]) == pytest.approx(0.5, abs=0.03)


def test_a_silent_driver_leaves_no_old_figure(tmp_path, capsys):
    monitor = Monitor(tmp_path)
    monitor.carry(0, 3)
    monitor.silence = 5.0
    shown = monitor.shown(capsys)
    tone, sentence = headline(shown["page"])
    assert tone == "bad" and "not being watched" in sentence
    assert all(shown[name].count(sentence) == 1 for name in ("page", "status", "diagnostics"))
    assert all("–" in section(shown["page"], name) for name in ("load", "force", "evidence"))
