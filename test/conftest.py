import os
from pathlib import Path

import pytest

# The matrices are small, so BLAS threads only fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Each of pytest-xdist's workers has a ROS graph of its own, on this computer only. The domains lie
# below those that the demo and the nodes' tests pick for themselves.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["ROS_DOMAIN_ID"] = str(59 - int(worker.removeprefix("gw")) % 40)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def pytest_collection_modifyitems(items):
    """Whatever starts ROS nodes or a browser is slow, and so are the benchmarks' own tests."""
    for item in items:
        in_benchmarks = item.path.is_relative_to(ROOT / "benchmarks")
        if in_benchmarks or {"rig", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"the third-party {name} are not in ../shared/{name}")
    return SHARED / name


@pytest.fixture(scope="session")
def real_logs():
    return _shared("logs")


@pytest.fixture(scope="session")
def maker_models():
    return _shared("models")
