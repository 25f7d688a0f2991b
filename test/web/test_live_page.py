"""The live page, served on loopback and shown by headless Chromium."""

import json
from dataclasses import asdict
from http.client import HTTPConnection

import pytest
from headless_browser import MARKUP, browser_fixture  # noqa: F401

from simgap_ros.errors import InputError
from simgap_ros.report.summary import AlarmLine, Summary
from simgap_ros.web.board import SILENCE, Board
from simgap_ros.web.server import Server

LOAD = {"apparent_mass": 0.8, "apparent_mass_interval": [0.77, 0.83], "undetermined": []}
STAMP = 1_781_524_800.0
ALARM = {"alarm_id": 3, "raised": STAMP, "message": "A load has come."}
PART = {"stamp": STAMP, "kind": "carry", "message": "A part of 0.45 kg."}
PART |= {"mass": 0.45, "mass_interval": [0.41, 0.49]}


def snapshot(**changes):
    healthy = {
        "namespace": "/",
        "robot": "fr3",
        "stamp": STAMP,
        "rate": 1000.0,
        "state": "watching",
        "message": "The twin agrees.",
        "evidence": 2.0,
        "threshold": 20.0,
        "health": "ok",
        "summary": asdict(Summary("good", "Healthy", "The twin agrees.")),
        "confirmed": True,
        "zeroed": True,
        "alarms": [],
        "payload": LOAD,
        "flange_load": LOAD,
        "flange_load_known": True,
        "support": ["link7"],
        "leakage": {"payload_mass": [0.1, None]},
        "flagged": False,
        "tie_payload_masses": [],
        "tool": "gripper",
        "load_estimate": {"mass": 1.25, "mass_sd": 0.02},
        "wrench": {"force": [3.0, 0.0, 4.0], "reliable": True},
        "joints": [{"wear": 0.01, "worn": False}] * 7,
        "recent": [PART],
        "last_part": PART,
    }
    return json.dumps(healthy | changes)


class Site:
    """A board on a clock that the test moves, and its server."""

    def __init__(self):
        self.time = 0.0
        self.board = Board(lambda: self.time)
        self.server = Server(self.board, "127.0.0.1", 0)

    def publish(self, **changes):
        self.time += 0.2
        self.board.take(snapshot(**changes))

    def ask(self, path, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", self.server.port)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            answer = response.status, response.read().decode()
        connection.close()
        return answer


@pytest.fixture
def site():
    site = Site()
    yield site
    site.server.close()


@pytest.mark.slow
def test_it_shows_the_figures_at_a_phones_width_and_asks_no_other_host(site, browser):
    site.publish()
    browser.open(site.server.url)
    site.publish(load_estimate={"mass": 1.5, "mass_sd": 0.02})
    browser.wait_for("1.50 ± 0.04 kg")
    browser.check_layout()
    assert "5.0 N" in browser.text("#force")
    assert "2 of 20" in browser.text("#evidence")
    assert "0.800 ± 0.030 kg" in browser.text("#payload")
    assert "0.10 to unbounded" in browser.text("#payload")
    assert "0.45 ± 0.04 kg" in browser.text("#part")
    assert "0.45 kg" in browser.text("#recent")
    assert browser.count("#wear .bar") == 7
    assert all(url.startswith(site.server.url) for url in browser.requests())


@pytest.mark.slow
def test_names_stay_text(site, browser):
    site.publish()
    browser.open(site.server.url)
    other = AlarmLine(3, "10:30:17", MARKUP, MARKUP, False)
    site.publish(
        robot=f'">{MARKUP}',
        tool=MARKUP * 3,
        summary=asdict(Summary("bad", "Alarm", MARKUP, f"`{MARKUP}`", 4, "", (other,), (MARKUP,))),
        recent=[{"stamp": STAMP, "kind": "declared", "message": MARKUP}],
    )
    browser.wait_for(MARKUP)
    browser.check_layout()
    assert browser.count("body img, body script") == 0
    for part in ("#state", "#alarms", "#checks", "#payload", "#recent"):
        assert MARKUP in browser.text(part)


@pytest.mark.slow
def test_it_says_when_the_monitor_or_the_server_dies_and_recovers_by_itself(site, browser):
    site.publish()
    browser.open(site.server.url)
    site.time += SILENCE + 0.1
    browser.wait_for("No monitor")
    assert "Healthy" not in browser.text("body")
    site.publish()
    browser.wait_for("Healthy")
    site.server.close()
    browser.wait_for("No connection")
    assert "Healthy" not in browser.text("body")
    site.server = Server(site.board, "127.0.0.1", site.server.port)
    browser.wait_for("Healthy")
    assert "No connection" not in browser.text("body")


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"joints": [{"wear": 0.57, "worn": True}]}, "0.57 N m"),
        ({"flagged": True}, "do not trust"),
        ({"wrench": {"force": [1, 2, 3], "reliable": False}}, "unreliable"),
        ({"payload": None, "joints": [], "robot": None}, "no twin"),
        ({"zeroed": False}, "zero is not known"),
        ({"evidence": 997.0}, "over 20"),
    ],
)
def test_a_doubtful_figure_is_marked(changes, told):
    board = Board(lambda: 0.0)
    board.take(snapshot(**changes))
    assert told in board.html().decode()


def test_the_json_is_the_snapshot_and_never_a_dead_monitors(site):
    assert site.ask("/status.json")[0] == 503
    assert "No monitor" in site.ask("/")[1]
    site.publish(alarms=[ALARM])
    assert site.ask("/status.json") == (200, snapshot(alarms=[ALARM]))
    site.time += SILENCE + 0.1
    code, text = site.ask("/status.json")
    status = json.loads(text)
    assert (code, status["state"], status["payload"]) == (503, "no_monitor", None)
    assert status["alarms"] == [ALARM]


def test_it_changes_nothing_serves_no_files_and_answers_only_to_its_own_name(site):
    assert {site.ask("/", method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
    assert site.ask("/../style.css")[0] == 404
    assert site.ask("/", Host="elsewhere.example")[0] == 403
    assert site.ask("/", Host="localhost:9000")[0] == 200


def test_a_port_that_is_taken_is_an_error_with_a_remedy(site):
    with pytest.raises(InputError, match="another web_port"):
        Server(site.board, "127.0.0.1", site.server.port)


@pytest.mark.parametrize("text", ["", "[]", "{}"])
def test_a_text_that_is_no_snapshot_is_refused(site, text):
    with pytest.raises(ValueError):
        site.board.take(text)
    assert not site.board.status()[0]
