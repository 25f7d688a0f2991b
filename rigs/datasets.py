"""Episodes in the layouts that LeRobot, DROID and robomimic write."""

import json
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simgap_ros.arrays import Array
from simgap_ros.signals.samples import Samples

JOINTS = [f"joint_{joint}" for joint in range(7)]
CAMERA = "observation.images.wrist"


def write_lerobot(
    root: Path, episodes: Sequence[Samples], version: str = "v3.0", fps: int = 15, per_file: int = 4
) -> Path:
    """The state and the action end on a gripper; the torques are a feature of their own."""
    three, tables, start = version == "v3.0", [], 0
    for number, samples in enumerate(episodes):
        count = len(samples)
        state = np.column_stack([samples.position, np.full(count, 0.04)])
        columns = {
            "observation.state": _vectors(state),
            "observation.effort": _vectors(samples.torque),
            "action": _vectors(np.vstack([state[1:], state[-1:]])),
            "timestamp": np.float32(samples.time),
            "frame_index": np.arange(count),
            "episode_index": np.full(count, number),
            "index": start + np.arange(count),
            "task_index": np.zeros(count, int),
        }
        tables.append(pa.table(columns))
        start += count
    labels = {"observation.effort": JOINTS} | dict.fromkeys(
        ("observation.state", "action"), {"motors": [*JOINTS, "gripper"]}
    )
    features = {
        name: {
            "dtype": "float32" if name in (*labels, "timestamp") else "int64",
            "shape": [len(tables[0][name][0]) if name in labels else 1],
            "names": labels.get(name),
        }
        for name in tables[0].column_names
    }
    features[CAMERA] = {"dtype": "video", "shape": [4, 4, 3], "names": None}
    file = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    chunk, episode = "chunk-{episode_chunk:03d}", "episode_{episode_index:06d}"
    info = {
        "codebase_version": version,
        "robot_type": "franka",
        "total_episodes": len(tables),
        "total_frames": start,
        "total_tasks": 1,
        "chunks_size": 1000,
        "fps": fps,
        "splits": {"train": f"0:{len(tables)}"},
        "data_path": f"data/{file}.parquet" if three else f"data/{chunk}/{episode}.parquet",
        "video_path": f"videos/{{video_key}}/{file}.mp4"
        if three
        else f"videos/{chunk}/{{video_key}}/{episode}.mp4",
        "features": features,
    }
    _made(root / "meta/info.json").write_text(json.dumps(info))
    step, records = per_file if three else 1, []
    for first in range(0, len(tables), step):
        place = {"chunk_index": 0, "file_index": first // step, "episode_index": first}
        place |= {"episode_chunk": first // 1000, "video_key": CAMERA}
        data = pa.concat_tables(tables[first : first + step])
        pq.write_table(data, _made(root / info["data_path"].format(**place)))
        _made(root / info["video_path"].format(**place)).write_bytes(b"frames")
    for number, table in enumerate(tables):
        records.append({"episode_index": number, "tasks": ["work"], "length": len(table)})
    if three:
        for record in records:
            record |= {"data/chunk_index": 0, "data/file_index": record["episode_index"] // step}
        listed = _made(root / "meta/episodes/chunk-000/file-000.parquet")
        pq.write_table(pa.Table.from_pylist(records), listed)
        (root / "meta/stats.json").write_text(json.dumps({"timestamp": {"min": [0.0]}}))
    else:
        stats = [
            {"episode_index": n, "stats": {"timestamp": {"min": [0.0]}}} for n in range(len(tables))
        ]
        for name, lines in (("episodes", records), ("episodes_stats", stats)):
            (root / f"meta/{name}.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
    return root


def write_droid(path: Path, samples: Samples) -> Path:
    """With its commanded torques, its clocks and the action's copy of the state."""
    count, stamps = len(samples), 17 * 10**17 + np.round(samples.time * 1e9).astype(np.int64)
    state = {
        "cartesian_position": np.zeros((count, 6)),
        "gripper_position": np.zeros(count),
        "joint_positions": samples.position,
        "joint_velocities": np.zeros((count, 7)),
        "joint_torques_computed": np.full((count, 7), 0.5),
        "prev_joint_torques_computed": np.full((count, 7), 0.4),
        "prev_joint_torques_computed_safened": np.full((count, 7), 0.3),
        "motor_torques_measured": samples.torque,
        "prev_controller_latency_ms": np.full(count, 0.1),
        "prev_command_successful": np.ones(count, bool),
    }
    clocks = {
        "control/step_start": stamps // 10**6 - 7,
        "robot_state/read_start": stamps // 10**6 - 2,
        "robot_state/robot_timestamp_nanos": stamps % 10**9,
        "robot_state/robot_timestamp_seconds": stamps // 10**9,
        "skip_action": np.zeros(count, bool),
    }
    with h5py.File(_made(path), "w") as file:
        for name, values in state.items():
            file[f"observation/robot_state/{name}"] = values
            file[f"action/robot_state/{name}"] = values + values
        for name, values in clocks.items():
            file[f"observation/timestamp/{name}"] = values
        file["action/joint_position"] = samples.position + 0.01
        file["action/joint_velocity"] = np.zeros((count, 7))
    return path


def write_robomimic(path: Path, episodes: Sequence[Samples], rate: float) -> Path:
    with h5py.File(_made(path), "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": rate}})
        file["mask/train"] = [b"demo_0"]
        for number, samples in enumerate(episodes):
            demo = data.create_group(f"demo_{number}")
            demo["actions"] = np.full((len(samples), 7), 0.9)
            for group, shift in (("obs", 0), ("next_obs", -1)):
                position = np.roll(samples.position, shift, axis=0)
                demo[f"{group}/robot0_joint_pos"] = position
                demo[f"{group}/robot0_joint_pos_cos"] = np.cos(position)
                demo[f"{group}/robot0_joint_torques"] = np.roll(samples.torque, shift, axis=0)
                demo[f"{group}/robot0_eef_pos"] = position[:, :3]
                demo[f"{group}/agentview_image"] = np.zeros((len(samples), 2, 2, 3), np.uint8)
    return path


def _vectors(values: Array) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.float32(values).ravel(), values.shape[1])


def _made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
