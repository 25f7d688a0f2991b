from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_cases import assert_same, read, run
from property_settings import SEEDED

from simgap_ros.errors import InputError, LogError
from simgap_ros.logs.tables.lines import LONGEST_LINE
from simgap_ros.logs.tables.sheet import read_columns
from simgap_ros.logs.tables.writer import write_table

SAMPLES = run()[:40]
BEFORE_MIDNIGHT = datetime(2024, 2, 1, 23, 59, 59, 800000)


def dated(pattern):
    return lambda time: (BEFORE_MIDNIGHT + timedelta(seconds=time)).strftime(pattern)


CLOCKS = [
    ("time", lambda time: f"{time:.3f}"),
    ("Time (s)", lambda time: f"{time - 0.1:.3f}"),
    ("timestamp", lambda time: f"{1.7e9 + time:.3f}"),
    ("time_ms", lambda time: f"{1e3 * time:.0f}"),
    ("t", lambda time: f"{1.7e12 + 1e3 * time:.0f}"),
    ("time [µs]", lambda time: f"{1e6 * time:.0f}"),
    ("stamp", lambda time: str(17 * 10**17 + round(1e9 * time))),
    ("time", dated("%Y-%m-%dT%H:%M:%S.%f+01:00")),
    ("Date/Time", dated("%d.%m.%Y %H:%M:%S.%f")),
    ("time", dated("%m/%d/%Y %I:%M:%S.%f %p")),
]
HEADINGS = [
    ("q{n}", "tau{n}"),
    ("q_{i}", "tau_{i}"),
    ("q[{i}]", "tau_J[{i}]"),
    ("Position {n} (rad)", "Torque {n} (N·m)"),
    ("/joint_states/fr3_joint{n}/position", "/joint_states/fr3_joint{n}/effort"),
    ("A{n}_pos", "A{n}_torque"),
]


def lines(clock=CLOCKS[0], headings=HEADINGS[0], samples=SAMPLES, digits=".9f"):
    header = [name.format(i=i, n=i + 1) for name in headings for i in range(7)]
    rows = np.hstack([samples.position, samples.torque])
    return [[clock[0], *header]] + [
        [clock[1](time), *(format(value, digits) for value in row)]
        for time, row in zip(samples.time, rows, strict=True)
    ]


def saved(path, table):
    path.write_text("".join(",".join(row) + "\n" for row in table), "utf-8")
    return path


@pytest.mark.slow
@settings(SEEDED, max_examples=80)
@given(
    clock=st.sampled_from(CLOCKS),
    headings=st.sampled_from(HEADINGS),
    separator=st.sampled_from([",", ";", "\t", "|", ", "]),
    decimal=st.sampled_from(".,"),
    digits=st.sampled_from([".9f", ".10E", "+.9f"]),
    quoted=st.booleans(),
    case=st.sampled_from([str, str.title]),
    title=st.sampled_from([[], ["sep=;"], ["Torque log 3, position 2; day 1", "", "# by rig 7"]]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n;;;\n"]),
    encoding=st.sampled_from(
        ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
    ),
    order=st.permutations(range(17)),
)
def test_any_dialect_gives_the_same_samples(
    tmp_path_factory, clock, headings, separator, decimal, digits, quoted, case, title, ending,
    encoding, order,
):  # fmt: skip
    header, *rows = lines(clock, headings, digits=digits)
    table = [[*(case(name) if name.isascii() else name for name in header), "tau_ext_1", "note"]]
    table += [[*(cell.replace(".", decimal) for cell in row), "9", "ok"] for row in rows]
    quote = '"' * (quoted or decimal in separator)
    body = [separator.join(quote + row[index] + quote for index in order) for row in table]
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(ending.join([*title, *body]).encode(encoding))
    samples, log = read(path)
    assert_same(samples, SAMPLES, atol=1e-6)
    assert log.count == len(SAMPLES)


@settings(SEEDED, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 1500), st.text(',;"\n.-e9:x\0 ', max_size=4)), max_size=6))
def test_any_damage_gives_samples_or_a_message(tmp_path_factory, edits):
    text = "\n".join(",".join(row) for row in lines()[:10])
    for at, inserted in edits:
        text = text[:at] + inserted + text[at + 2 :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(text)
    try:
        samples, _ = read(path)
    except InputError as error:
        assert error.cause and error.remedy
    else:
        assert (np.diff(samples.time) > 0.0).all() and np.isfinite(samples.torque).all()


def test_what_is_written_is_read_back_with_its_commands_and_pauses(tmp_path):
    extras = {"commanded_position": SAMPLES.position + 1, "commanded_torque": SAMPLES.torque + 1}
    written = replace(SAMPLES, paused=SAMPLES.time < 0.1, **extras)
    write_table(tmp_path / "run.csv", written)
    samples, log = read(tmp_path / "run.csv")
    assert_same(samples, written)
    for field in (*extras, "paused"):
        np.testing.assert_allclose(getattr(samples, field), getattr(written, field), atol=1e-9)
    assert log.warnings == ()


def test_blanks_may_separate_the_columns_under_a_commented_header(tmp_path):
    (tmp_path / "run.txt").write_text("# " + "\n".join("  ".join(row) for row in lines()))
    assert_same(read(tmp_path / "run.txt")[0], SAMPLES)


def test_a_row_of_units_is_obeyed(tmp_path):
    header, *rows = lines(
        CLOCKS[3], samples=replace(SAMPLES, position=np.degrees(SAMPLES.position))
    )
    table = [["time", *header[1:]], ["ms", *["deg"] * 7, *["Nm"] * 7], *rows]
    samples, log = read(saved(tmp_path / "run.csv", table))
    assert_same(samples, SAMPLES)
    assert log.warnings == ()


def test_a_guessed_unit_of_time_is_said(tmp_path):
    assert "in ms" in read(saved(tmp_path / "run.csv", lines(CLOCKS[4])))[1].warnings[0]


def test_a_stamp_may_come_in_two_columns_and_names_in_every_row(tmp_path):
    backwards = replace(SAMPLES, position=SAMPLES.position[:, ::-1], torque=SAMPLES.torque[:, ::-1])
    clock = ("header.stamp.nanosec", lambda time: f"{1e9 * time:.0f}")
    header, *rows = lines(clock, ("field.position{i}", "field.effort{i}"), backwards)
    table = [["header.stamp.sec", *header, *(f"field.name{i}" for i in range(7))]]
    table += [["1700000000", *row, *(f"fr3_joint{7 - i}" for i in range(7))] for row in rows]
    assert_same(read(saved(tmp_path / "run.csv", table))[0], SAMPLES)


def test_stamps_in_whole_seconds_are_spread(tmp_path):
    samples, _ = read(
        saved(tmp_path / "run.csv", lines(("time", lambda t: f"{9 + t // 1}"), samples=run()))
    )
    assert_same(samples.between(1.0, 2.0), run().between(1.0, 2.0))


def test_a_rate_times_only_a_table_without_stamps(tmp_path):
    untimed = saved(tmp_path / "untimed.csv", [row[1:] for row in lines()])
    assert_same(read(untimed, rate=100.0)[0], SAMPLES)
    with pytest.raises(LogError, match="--rate"):
        read(untimed)
    samples, log = read(saved(tmp_path / "timed.csv", lines()), rate=500.0)
    assert_same(samples, SAMPLES)
    assert "ignored" in log.warnings[0]


def test_positions_and_efforts_may_come_in_files_of_their_own(tmp_path):
    table = lines(headings=("joint_{i}", "joint_{i}"))
    saved(tmp_path / "run_positions.csv", [row[:8] for row in table])
    saved(tmp_path / "run_efforts.csv", [[row[0], *row[:7:-1]] for row in table])
    for path in (tmp_path, tmp_path / "run_positions.csv", tmp_path / "run_efforts.csv"):
        assert_same(read(path)[0], SAMPLES)
    saved(tmp_path / "run_efforts.csv", [[row[0], *row[8:]] for row in table[:1] + table[3:]])
    with pytest.raises(LogError, match="differ in time"):
        read(tmp_path)


def test_rows_that_cannot_be_read_are_skipped_and_named(tmp_path):
    table = lines()
    table[5][3] = "#VALUE!"
    samples, log = read(saved(tmp_path / "run.csv", [*table[:9], table[0], *table[9:], ["Total"]]))
    assert_same(samples, SAMPLES[np.arange(40) != 4])
    assert "2 in run.csv, first line 6: '#VALUE!' under 'q3'" in log.warnings[0]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ([], "no header"),
        (lines()[1:], "no header"),
        (lines()[:1], "no samples"),
        ([row[:8] for row in lines()], "no measured torque"),
        ([row[:-1] for row in lines()], "no torque for the position 'q7'"),
        ([row[:7] + row[8:-1] for row in lines()], "not among"),
        (lines()[:1] + [[*row[:-1], ""] for row in lines()[1:]], "effort of q7 is NaN"),
        ([[*row, row[1]] for row in lines()], "Two columns"),
        (lines(headings=("actual_q_{i}", "actual_current_{i}")), "motor currents"),
        (lines()[:1] + lines()[:0:-1], "backwards"),
        (lines(("time", lambda _: "0")), "do not advance"),
        ([[cell.replace(".", ",") for cell in row] for row in lines()], "Decimal commas"),
        ([["x" * (LONGEST_LINE + 1)]], "longer than"),
        ([[f"q{index}" for index in range(3000)]], "more than 1024"),
        ([["PK\x03\x04"]], "cannot be read"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(tmp_path, table, words):
    with pytest.raises(InputError, match=words):
        read(saved(tmp_path / "run.csv", table))


@pytest.mark.parametrize(
    ("headings", "per_radian", "per_newton_metre"),
    [
        (("q{n}", "tau{n} [lbf ft]"), 1.0, 0.737562149),
        (("q{n} (deg)", "tau{n} (measured) [in-lb]"), 57.29577951, 8.85074579),
        (("q_deg_{n}", "tau{n}_lbf_ft"), 57.29577951, 0.737562149),
        (("Angle {n} in °", "Torque {n} / kN·m"), 57.29577951, 1e-3),
        (("Position (joint {n}) [rev]", "Torque (joint {n}) [kgf cm]"), 0.159154943, 10.19716213),
        (("q{n} (encoder)", "tau{n} in Nm"), 1.0, 1.0),
    ],
)
def test_a_unit_in_a_heading_is_converted(tmp_path, headings, per_radian, per_newton_metre):
    position, torque = per_radian * SAMPLES.position, per_newton_metre * SAMPLES.torque
    table = lines(headings=headings, samples=replace(SAMPLES, position=position, torque=torque))
    assert_same(read(saved(tmp_path / "run.csv", table))[0], SAMPLES, atol=1e-6)


@pytest.mark.parametrize(
    ("clock", "position", "torque", "named"),
    [
        ("time", "q{n}", "tau{n} [%]", "%"),
        ("time", "q{n}", "tau{n} [0.1 Nm]", "0.1 nm"),
        ("time", "q{n}", "tau{n} (x1000)", "x1000"),
        ("time", "q{n}", "tau{n} [deg]", "deg"),
        ("time", "q{n}", "tau{n}_permille", "permille"),
        ("time", "q{n} [counts]", "tau{n}", "counts"),
        ("time [ticks]", "q{n}", "tau{n}", "ticks"),
    ],
)
def test_an_unknown_unit_is_refused_by_name(tmp_path, clock, position, torque, named):
    table = lines((clock, CLOCKS[0][1]), (position, torque))
    with pytest.raises(LogError, match=f"{named}.*no known unit"):
        read(saved(tmp_path / "run.csv", table))


@pytest.mark.parametrize(
    ("text", "real", "guessed"),
    [
        ('real,twin\n"1,015",1\n993,2\n', [1015, 993], True),
        ("real;twin\n1.015;1\n993;2\n", [1015, 993], True),
        ('real,twin\n"1,015",0.5\n993,2\n', [1015, 993], False),
        ('real,twin\n"1,015",1\n"2,993.5",2\n', [1015, 2993.5], False),
        ("real;twin\n1,015;1\n2;2\n", [1.015, 2], True),
        ("real;twin\n1,015;0,5\n2,993;2\n", [1.015, 2.993], False),
        ("real;twin\n1.234;0,5\n1.2345;2,5\n", [1.234, 1.2345], False),
        ("real;twin\n1.234;1\n0,5;2\n", [1.234, 0.5], True),
        ("real,twin\n1.015,1\n2.993,2\n", [1.015, 2.993], False),
        ("real;twin\n1 015,5;1\n(2,5);2\n", [1015.5, -2.5], False),
        ("n,real,twin\n#1,5,1\n# a remark, with, commas\n#2,6,2\n", [5, 6], False),
        ("The real and twin runs\nreal,twin\n5,1\n6,2\n", [5, 6], False),
        ('real,note,twin\n1,"two\nlines",1\n2,5" pipe,2\n', [1, 2], False),
    ],
)
def test_marks_are_decided_for_a_whole_column_and_a_guess_is_said(tmp_path, text, real, guessed):
    (tmp_path / "trials.csv").write_text(text)
    table = read_columns(tmp_path / "trials.csv", [("real", "twin")], "")
    assert list(table.numbers("real", "twin")[0]) == real
    assert bool(table.warnings) == guessed


def test_a_clock_that_groups_its_thousands_is_read(tmp_path):
    clock = ("time [ms]", lambda time: f'"{round(1e3 * time):,}"')
    samples, log = read(saved(tmp_path / "run.csv", lines(clock, samples=run())))
    assert_same(samples, run())
    assert log.warnings == ()


@pytest.mark.parametrize(
    ("clock", "start"),
    [
        (CLOCKS[0], None),
        (CLOCKS[2], 1.7e9),
        (CLOCKS[4], 1.7e9),
        (CLOCKS[7], 1706828399.8),
        (CLOCKS[8], BEFORE_MIDNIGHT.timestamp()),
        (CLOCKS[9], None),  # 02/01/2024 may be in January or in February
    ],
)
def test_a_table_is_dated_by_its_stamps_if_they_are_dates(tmp_path, clock, start):
    found = read(saved(tmp_path / "run.csv", lines(clock)))[1].start
    assert found == (start and pytest.approx(start, abs=1e-3))


def test_two_sources_whose_clocks_take_turns_leave_the_unit_of_time_alone(tmp_path):
    header, *rows = lines(samples=run())
    ahead = lines(("time", lambda time: f"{time + 48.0:.3f}"), samples=run(seed=6))[1:]
    both = [row for pair in zip(rows, ahead, strict=True) for row in pair]
    samples, log = read(saved(tmp_path / "run.csv", [header, *both]))
    assert_same(samples, run())
    assert "Two sources" in log.warnings[0]
