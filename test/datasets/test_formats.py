import gzip
import zipfile
from contextlib import suppress

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from rigs.datasets import write_droid, write_lerobot, write_robomimic
from simgap_ros.datasets.episodes import episode_logs, find_episodes
from simgap_ros.errors import InputError, LogError, SimgapError
from simgap_ros.logs.open import LogOptions, open_log
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

ARM = load_arm("fr3")
RUN, OTHER = (synthetic_samples(ARM, fourier_motion(ARM, seed), 2.0, rate=25.0) for seed in (5, 6))
T, Q, TAU = RUN.time, RUN.position, RUN.torque
HEADER = ["time", *(f"{name}{joint}" for name in ("q", "tau") for joint in range(1, 8))]
MATRIX = np.column_stack([T, Q, TAU])
STAMPS = [divmod(17 * 10**17 + round(1e9 * time), 10**9) for time in T]
BACKWARDS = list(ARM.joint_names[::-1])


def read(path, **options):
    return open_log(path, LogOptions(**options)).read(ARM)


def assert_same(samples, expected=RUN):
    for field in ("time", "position", "torque"):
        np.testing.assert_allclose(getattr(samples, field), getattr(expected, field), atol=1e-5)


def lines(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def flat_parquet(path):
    pq.write_table(pa.table(dict(zip(HEADER, MATRIX.T, strict=True))), path)


def joint_state_parquet(path):
    stamp = pa.array([10**9 * s + ns for s, ns in STAMPS], pa.timestamp("ns"))
    vectors = {"position": Q[:, ::-1].tolist(), "effort": TAU[:, ::-1].tolist()}
    header = pa.StructArray.from_arrays([stamp], ["stamp"])
    pq.write_table(pa.table({"header": header, "name": [BACKWARDS] * len(T), **vectors}), path)


def npz(path, **arrays):
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def named_npz(path):
    extras = {"joint_names": BACKWARDS, "gains": np.eye(7), "notes": np.array({}, object)}
    npz(path, t=T, joint_positions=Q[:, ::-1], joint_torques=TAU[:, ::-1], **extras)


def record_npz(path):
    npz(path, log=np.rec.fromarrays(MATRIX.T, names=HEADER))


def matlab_struct(path):
    savemat(path, {"log": {"t": T, "q": Q.T, "tau_J": TAU.T, "robot": "FR3"}}, appendmat=False)


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update(time=T[None], q=Q.T, tau=TAU.T)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def workbook(path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("run")
    degrees = np.column_stack([T, np.degrees(Q), TAU]).tolist()
    for row in [["Run 3"], [], HEADER, ["s", *["°"] * 7, *["Nm"] * 7], *degrees]:
        sheet.append(row)
    book.save(path)


def gzipped(path):
    write_table(path, RUN)
    path.write_bytes(gzip.compress(path.read_bytes()))


def echo(path):
    rows = [["WARNING: topic [/joint_states] does not appear to be published yet"]]
    for stamp, q, tau in zip(STAMPS, Q, TAU, strict=True):
        rows.append([*stamp, "", "finger", 0.04, "", ""])
        rows.append([*stamp, "", *BACKWARDS, *q[::-1], *[0.0] * 7, *tau[::-1]])
        rows[-1] = rows[-1] if len(rows) % 3 else [*stamp, "base", *ARM.joint_names, *q, "", *tau]
    lines(path, rows)


def foxglove(path):
    rows = [["elapsed time", "receive time", "header.stamp", "topic", "value"]]
    series = {f"position[{joint}]": Q[:, joint, None] for joint in range(7)} | {"effort[:]": TAU}
    for name, values in series.items():
        for time, (s, ns), each in zip(T, STAMPS, values, strict=True):
            clocks = time, f"{s + 1}.{ns:09d}", f"{s}.{ns:09d}"
            rows += [[*clocks, f"/joint_states.{name}", value] for value in each]
    lines(path, rows)


def plotjuggler(path):
    header = ["__time", "/js/header/stamp/nanosec", "/js/header/stamp/sec", *HEADER[1:]]
    lines(
        path, [header, *([9, ns, s, *row[1:]] for (s, ns), row in zip(STAMPS, MATRIX, strict=True))]
    )


def one_time_in_two_units(path):
    lines(path, [["time_ms", "time_s", *HEADER[1:]], *([1e3 * row[0], *row] for row in MATRIX)])


def droid(path):
    write_droid(path, RUN)


def robomimic(path):
    write_robomimic(path, [RUN], 25)


WRITERS = [
    *(flat_parquet, joint_state_parquet, named_npz, record_npz, matlab_struct, matlab_73, workbook),
    *(gzipped, echo, foxglove, plotjuggler, one_time_in_two_units, droid, robomimic),
]


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_the_same_samples(tmp_path, write):
    write(tmp_path / "run")
    assert_same(read(tmp_path / "run"))


@pytest.mark.parametrize("write", WRITERS)
def test_any_damage_gives_samples_or_a_message(tmp_path, write):
    path, rng = tmp_path / "run", np.random.default_rng(1)
    write(path)
    whole = path.read_bytes()
    for trial in range(8):
        content = bytearray(whole[: rng.integers(len(whole))] if trial % 2 else whole)
        for at in rng.integers(len(content), size=0 if trial % 2 else 3):
            content[at] = rng.integers(256)
        (path := tmp_path / f"damaged{trial}").write_bytes(content)
        with suppress(SimgapError):
            assert (np.diff(read(path).time) > 0.0).all()


@pytest.mark.parametrize(("step", "unit"), [(0.2, 1.0), (0.2, 1e-3), (40.0, 1e-3)])
def test_the_motion_tells_five_hertz_in_seconds_from_five_kilohertz_in_milliseconds(
    tmp_path, step, unit
):
    run = synthetic_samples(ARM, fourier_motion(ARM, 5), 100 * step * unit, rate=1 / (step * unit))
    lines(tmp_path / "run", [HEADER, *np.column_stack([run.time / unit, run.position, run.torque])])
    stamps = next(open_log(tmp_path / "run").raw()).stamp
    assert np.diff(stamps) == pytest.approx(1e9 * step * unit)


def test_droid_gives_its_targets_and_never_takes_commanded_torques_for_measured(tmp_path):
    path = write_droid(tmp_path / "trajectory.h5", RUN)
    samples = read(path)
    np.testing.assert_allclose(samples.commanded_position, Q + 0.01)
    assert (samples.commanded_torque == 0.5).all()
    with h5py.File(path, "r+") as file:
        del file["observation/robot_state/motor_torques_measured"]
    with pytest.raises(
        LogError, match=r"no measured torque.*joint_torques_computed \(7\).*--columns"
    ):
        read(path)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_lerobot_gives_each_episode_with_its_action_as_the_target(tmp_path, version):
    root = write_lerobot(tmp_path, [OTHER, RUN, OTHER], version, per_file=2)
    logs = list(episode_logs(root, LogOptions()))
    assert len(logs) == 3 and logs[0].digest == logs[2].digest != logs[1].digest
    assert_same(logs[1].read(ARM))
    np.testing.assert_allclose(read(root, topic="1").commanded_position[:-1], Q[1:], atol=1e-6)
    with pytest.raises(LogError, match=r"3 episodes.*--topic"):
        read(root)


def test_an_action_is_a_target_only_if_it_is_near_the_positions(tmp_path):
    path = write_robomimic(tmp_path / "demo.hdf5", [OTHER] * 10 + [RUN], 25)
    assert [each.member for each in find_episodes([path])] == [f"data/demo_{n}" for n in range(11)]
    samples = read(path, topic="demo_10")
    assert_same(samples)
    assert samples.commanded_position is None
    with h5py.File(path, "r+") as file:
        file["data/demo_10/actions"][:] = Q
    np.testing.assert_allclose(read(path, topic="demo_10").commanded_position, Q)


def test_a_gripper_may_end_every_vector(tmp_path):
    npz(tmp_path / "run", time=T, qpos=np.c_[Q, T], effort=np.c_[TAU, T])
    assert_same(read(tmp_path / "run"))


def test_columns_that_are_not_found_are_listed_and_can_be_named(tmp_path):
    npz(tmp_path / "run", data=MATRIX)
    with pytest.raises(LogError, match=r"data \(15\).*--columns"):
        read(tmp_path / "run")
    assert_same(read(tmp_path / "run", columns="time=data[0],position=data[1:8],torque=data[8:]"))
    header = ["time", *HEADER[1:8], *(f"M{joint} [mNm]" for joint in range(1, 8)), "tau1"]
    lines(tmp_path / "run.csv", [header, *np.column_stack([T, Q, 1e3 * TAU, T])])
    assert_same(read(tmp_path / "run.csv", columns="torque=M"))
    with pytest.raises(InputError, match="roles"):
        read(tmp_path / "run", columns="speed=v")
    with pytest.raises(LogError, match=r"no column 'x'.*data \(15\)"):
        read(tmp_path / "run", columns="torque=x")


def test_nothing_is_unpickled_and_an_archive_is_named(tmp_path):
    npz(tmp_path / "run", log=np.array({"q": Q}, object))
    with pytest.raises(LogError, match="nothing is unpickled"):
        read(tmp_path / "run")
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("run.csv", "time")
    with pytest.raises(LogError, match="Unpack"):
        read(tmp_path / "logs.zip")


def test_a_declared_size_beyond_the_limit_is_refused(tmp_path):
    with h5py.File(tmp_path / "run", "w") as file:
        for name in ("q", "tau"):
            file.create_dataset(name, (1 << 40, 7), "f4", chunks=(10, 7))
    with pytest.raises(LogError, match="more than"):
        read(tmp_path / "run", rate=100.0)


def test_a_folder_gives_each_log_once_and_in_order(tmp_path):
    write_droid(tmp_path / "b/day/trajectory.h5", RUN)
    names = (
        "a.csv.gz",
        "README.txt",
        "b/day/trajectory_im128.h5",
        "c_positions.csv",
        "c_efforts.csv",
    )
    for name in names:
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    found = [
        str(each.path.relative_to(tmp_path)) for each in find_episodes([tmp_path, tmp_path / "b"])
    ]
    assert found == ["a.csv.gz", "b/day/trajectory.h5", "c_positions.csv"]
