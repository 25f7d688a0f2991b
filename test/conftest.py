import os
from pathlib import Path

import pytest

# The matrices are small, so BLAS threads only fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

SHARED = Path(__file__).resolve().parents[2] / "shared"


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
