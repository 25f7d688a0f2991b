"""The reports as headless Chromium shows them."""

from dataclasses import replace

import numpy as np
import pytest
from headless_browser import MARKUP, browser_fixture  # noqa: F401
from report_cases import ARM, cell_work, recorded, tool_change, trace, unchanged, with_tool

from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.errors import StateError
from simgap_ros.logs.open import open_log
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model import inertia
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.monitoring.events import Event, JointStatus, OpenAlarm, Status
from simgap_ros.report import html
from simgap_ros.signals.builder import build_rows
from simgap_ros.simulation.dynamics import with_tool as loaded
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.twin import Twin
from simgap_ros.validation.validate import validate

pytestmark = pytest.mark.slow
WATCHING = Status("watching", "The twin agrees.", threshold=20.0, confirmed=True)
ONE_JOINT = """<robot name="pendulum"><link name="base"/>
<link name="rod"><inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1"/></inertial></link>
<joint name="pivot" type="continuous"><parent link="base"/><child link="rod"/></joint></robot>"""


@pytest.fixture
def show(browser, tmp_path):
    """Write a report, open it, and check what must hold for every page."""

    def write_and_open(writer, *arguments, **options):
        path = tmp_path / "report.html"
        writer(path, *arguments, **options)
        browser.open(path.as_uri())
        browser.check_layout()
        assert browser.requests() == [path.as_uri()]
        return browser

    return write_and_open


def test_a_tool_on_the_iiwas_last_axis_is_shown_as_undecided(show):
    arm = load_arm("iiwa14")
    truth = loaded(arm, arm.nominal, inertia.parameters(0.8, (0, 0, 0.06), np.zeros((3, 3))))
    rows = build_rows(arm, synthetic_samples(arm, fourier_motion(arm, 1), 10, truth, rate=200.0))
    calibration = calibrate(Twin.unchanged(arm), rows)
    page = show(html.write_calibration_report, calibration, rows)
    assert "undecided" in page.text("#conclusion")
    assert page.count(".link.undecided") == 2
    assert page.count(".link.changed") == 0
    assert "link 6" in page.text("#ties")
    assert calibration.next_step in page.text("#next-step")
    assert "do not trust" in page.text("#payload")
    assert "held-out" in page.text("#residuals")
    assert page.count("#residuals .chart") == arm.joints


def test_the_two_intervals_are_drawn_to_one_scale(show):
    calibration = replace(with_tool(mass_deviation=0.05), leakage={"payload_mass": (0.0, 2.0)})
    page = show(html.write_calibration_report, calibration)
    box = "document.querySelector('.range.{}').getBoundingClientRect().{}"
    zero, two = (page.evaluate(box.format("leakage", side)) for side in ("left", "right"))
    ends = [page.evaluate(box.format("confidence", side)) for side in ("left", "right")]
    assert 2 * (np.array(ends) - zero) / (two - zero) == pytest.approx([0.702, 0.898], abs=0.01)
    assert "0.00 to 2.00 kg" in page.text("#payload")


def test_what_the_motion_hid_has_no_figure(show):
    calibration = with_tool()
    payload = replace(calibration.payload, undetermined=("com_z",))
    unbounded = {"payload_mass": (-np.inf, np.inf)}
    page = show(
        html.write_calibration_report, replace(calibration, payload=payload, leakage=unbounded)
    )
    assert "Centre of mass, z\tnot determined" in page.text("#payload")
    assert "Centre of mass, x\t20.0" in page.text("#payload")
    assert "unbounded" in page.text("#payload")


def test_a_mass_that_no_torque_shows_has_no_figure(show):
    change = np.zeros(ARM.layout.size)
    change[0] = 0.123
    calibration = replace(unchanged(), twin=Twin(ARM, None, change, ("link1",)))
    assert "0.123" not in show(html.write_calibration_report, calibration).text("#arm")


def test_a_run_shows_its_events_and_the_residual_around_its_calibration(show):
    record = recorded(*tool_change())
    page = show(html.write_run_report, ARM, record, with_tool(), status=WATCHING)
    assert "0.800 ± 0.004 kg more" in page.text("#conclusion")
    assert page.count("#timeline .event.alarm") == page.count("#timeline .event.calibration") == 1
    assert "alarm threshold" in page.text("#timeline")
    assert (page.text(".bar.before"), page.text(".bar.after")) == ("3.0", "0.20")


def test_a_day_with_ten_thousand_contacts_makes_a_small_page(show, tmp_path):
    rng = np.random.default_rng(0)
    points = [
        replace(point, residual=rng.normal(size=ARM.joints))
        for point in trace(0, 86_400, period=40.0)
    ]
    contacts = [Event(8.6 * index, "contact", "A touch.") for index in range(10_000)]
    page = show(
        html.write_run_report, ARM, recorded(points, contacts), unchanged(), status=WATCHING
    )
    assert "10000 contacts" in page.text("#conclusion")
    assert "20 h" in page.text("#timeline")
    assert (tmp_path / "report.html").stat().st_size < 300_000
    assert page.count("*") < 2000


def test_a_working_cell_shows_its_date_its_parts_its_contacts_and_its_wear(show):
    record = recorded(*cell_work(cycles=50))
    record.started = 1_781_524_800.0  # noon on 15 June 2026, UTC
    joints = [JointStatus(0.1, 0.1, 0.0, 0.0, 0.0, 0.02)] * ARM.joints
    joints[3] = replace(joints[3], wear=0.57, worn=True)
    alarm = OpenAlarm(7, record.started, "Joint 4 wears.", "", "wear", "calibration", MARKUP)
    status = replace(WATCHING, joints=tuple(joints), alarms=(alarm, replace(alarm, alarm_id=8)))
    page = show(html.write_run_report, ARM, record, unchanged(), status=status)
    assert page.text(".verdict") == "Worn"
    assert page.text("time").startswith(("2026-06-15", "2026-06-16"))
    assert MARKUP in page.text("#alarms")
    assert "50 parts (0.30 to 0.79 kg) and 50 contacts (up to 20 N)" in page.text("#work")
    assert "0.790 ± 0.020 kg" in page.text("#parts tr:last-child")
    assert "20.0 N" in page.text("#contacts")
    assert page.count("#timeline .chart") == 3
    assert page.count("#timeline .event, #timeline .events") == 0
    assert page.text(".bar.worn") == "0.57 N m, worn"


def test_names_from_users_files_stay_text(show):
    links = tuple(replace(link, name=MARKUP) for link in ARM.links)
    arm = replace(ARM, name=MARKUP, flange_name=MARKUP, links=links)
    calibration = with_tool(
        arm=arm, method="known_tool", tool=MARKUP, notes=(MARKUP,), next_step=MARKUP
    )
    options = {"sources": ["/home/me/<b>\udcff" + "log" * 60], "warnings": [f"{MARKUP}!"]}
    options["status"] = WATCHING
    page = show(html.write_run_report, arm, recorded(*tool_change(MARKUP)), calibration, **options)
    assert page.count("img, script") == 0
    for part in (
        "#conclusion",
        "#next-step",
        "#warnings",
        "#arm",
        "#timeline",
        "#payload",
        "#basis",
    ):
        assert MARKUP in page.text(part)
    assert "/home/me" not in page.text("body")


def test_a_run_that_never_started_on_an_arm_of_one_joint_says_so(show):
    page = show(
        html.write_run_report,
        arm_from_text(ONE_JOINT),
        recorded([], []),
        None,
        status=Status("", ""),
    )
    assert "before the arm was commissioned" in page.text("#conclusion")


def test_a_failed_validation_shows_its_checks_findings_and_bounds(show, tmp_path):
    samples = synthetic_samples(ARM, fourier_motion(ARM, 2), 6, rate=200.0)
    samples.torque[:, 2] += 2.0
    write_table(tmp_path / "log.csv", samples)
    validation = validate(Twin.unchanged(ARM), [open_log(tmp_path / "log.csv")], tolerance_nm=0.5)
    page = show(html.write_validation_report, ARM, validation)
    assert page.text(".verdict") == "Fail"
    assert (
        page.evaluate("document.querySelector('.state.fail').previousElementSibling.innerText")
        == "Joint 3"
    )
    assert page.count("#checks .state.pass") == ARM.joints - 1
    assert "joint 3" in page.text("#findings")
    assert page.count("#bounds .chart") == 2


def test_an_edit_opens_with_its_certificate(show):
    options = {"certified": False, "edits": ["clear link7: leakage -2.7 to 0.3 kg"]}
    page = show(html.write_calibration_report, unchanged(method="edit"), **options)
    assert "leakage -2.7 to 0.3 kg" in page.text("header")
    assert "not certified" in page.text("#conclusion")


def test_a_report_that_cannot_be_written_is_an_error_with_a_remedy(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StateError):
        html.write_calibration_report(tmp_path / "file" / "report.html", unchanged())
