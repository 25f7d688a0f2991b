import pytest


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A ROS graph of the test's own, on this host, with a home that is thrown away."""
    from rig import Rig, own_graph

    for name, value in own_graph(tmp_path).items():
        monkeypatch.setenv(name, value)
    made = Rig(tmp_path)
    yield made
    made.close()
