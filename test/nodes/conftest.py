import pytest


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A ROS graph of the test's own, on this host, with a home that is thrown away."""
    from rig import Rig

    from simgap_ros.nodes.support.isolation import isolated_environment

    for name, value in {**isolated_environment(), "ROS_HOME": str(tmp_path / "ros")}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ROS_PYTHON_CHECK_FIELDS", "1")  # as Humble always does
    made = Rig(tmp_path)
    yield made
    made.close()
