"""`simgap annotate` on episodes of the lab, with no baseline.

python -m benchmarks.datasets accuracy [--episodes 24]
python -m benchmarks.datasets speed [--episodes 1000]
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rigs.datasets import write_lerobot
from rigs.demonstrations import at_rate, demonstrations, score
from rigs.lab import Lab
from simgap_ros import api

_REPLAYED = 12  # episodes; each takes the same time however many there are
# A process inherits the peak memory of the one that starts it, so a small one goes between.
_MEASURED = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    "used = r.getrusage(r.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def annotate(data: Path, robot: str) -> tuple[float, float, float]:
    """The s on the clock, the s of CPU, and the MB of its largest process."""
    command = [sys.executable, "-m", "simgap_ros", "annotate", str(data), "--robot", robot]
    start, flags = time.perf_counter(), ["--torque", "link", "--output", f"{data}.out"]
    used = subprocess.check_output([sys.executable, "-c", _MEASURED, *command, *flags]).split()
    return time.perf_counter() - start, float(used[0]), float(used[1]) / 1024


def accuracy(folder: Path, count: int) -> None:
    print("arm     jitter  Hz  free N  contact N  masses  covered  invented")
    for seed, (robot, jitter) in enumerate([("fr3", 0.0), ("iiwa14", 0.0), ("fr3", 0.0006)], 21):
        lab = Lab(robot, seed)
        lab.jitter = jitter
        runs = demonstrations(lab, count, seed)
        for rate in (15, 30):
            data = folder / f"{seed}-{rate}"
            annotate(write_lerobot(data, [at_rate(run, rate) for run in runs], fps=rate), robot)
            free, touching, masses, covered, invented = score(Path(f"{data}.out"), runs)
            figures = f"{free:7.2f} {touching:10.2f} {masses:7.0%} {covered:8.0%} {invented:9}"
            print(f"{robot:7} {jitter:6} {rate:3} {figures}", flush=True)


def speed(folder: Path, count: int) -> None:
    arm, lab = api.load_arm("fr3"), Lab("fr3", 31)
    lab.wave()
    wave = at_rate(lab.record(), 100)
    baseline = api.commission(arm, api.log_from_arrays(arm, wave.time, wave.position, wave.torque))
    runs = demonstrations(lab, _REPLAYED, seconds=20.0)
    episodes = [at_rate(run, 30) for run in runs]
    start = time.process_time()
    for each in episodes:
        api.Monitor(baseline).replay(
            api.log_from_arrays(arm, each.time, each.position, each.torque)
        )
    replay = (time.process_time() - start) / len(episodes)
    print(f"replay, from a baseline: {replay:.3f} s of CPU for each episode")
    for size in (count // 10, count):
        data = [episodes[at % len(episodes)] for at in range(size)]
        clock, cpu, memory = annotate(
            write_lerobot(folder / str(size), data, fps=30, per_file=100), "fr3"
        )
        print(
            f"{size} episodes: {clock:.1f} s on the clock, {cpu:.1f} s of CPU, {memory:.0f} MB; "
            f"{clock / (size * replay):.2f} and {cpu / (size * replay):.2f} of replaying them"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["accuracy", "speed"])
    parser.add_argument("--episodes", type=int)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.study == "accuracy":
            accuracy(Path(scratch), given.episodes or 24)
        else:
            speed(Path(scratch), given.episodes or 1000)
