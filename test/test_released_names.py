"""No name that the release gave its users may go or change."""

import json
from pathlib import Path

import pytest
import released_names

RELEASED = json.loads((Path(__file__).parent / "store/samples/released_names.json").read_text())


def missing(kind, names):
    assert RELEASED[kind]
    return sorted(set(RELEASED[kind]) - set(names))


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    released_names.write_inputs(tmp_path)


@pytest.mark.parametrize(
    "kind", ["flags", "python_names", "launch_names", "message_fields", "kinds_and_states"]
)
def test_the_released_names_stay(kind):
    assert missing(kind, getattr(released_names, kind)()) == []


@pytest.mark.slow
def test_the_commands_print_and_store_the_released_keys(inputs):
    assert missing("json_keys", released_names.json_keys()) == []


@pytest.mark.slow
def test_the_nodes_keep_their_topics_services_and_parameters(inputs, monkeypatch):
    from simgap_ros.nodes.support.isolation import isolated_environment

    for name, value in isolated_environment().items():
        monkeypatch.setenv(name, value)
    assert missing("ros_names", released_names.ros_names(set(RELEASED["ros_names"]))) == []
