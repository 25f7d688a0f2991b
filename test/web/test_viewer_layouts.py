"""The Foxglove and PlotJuggler layouts name fields that the monitor really publishes."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

topics = pytest.importorskip("simgap_ros.nodes.support.topics")
CONFIG = Path(__file__).parents[2] / "config"


def field_type(path, separator):
    """The type of /simgap/TOPIC, followed by fields."""
    name, *fields = path.removeprefix("/simgap/").split(separator)
    message = topics.OUTPUTS[f"simgap/{name}"][0]()
    for field in fields:
        field, indexed, _ = field.partition("[")
        kind = message.get_fields_and_field_types()[field]
        message = getattr(message, field)
        if indexed:
            message = getattr(
                pytest.importorskip("simgap_ros.msg"), re.search(r"(\w+)>", kind)[1]
            )()
    return type(message)


def leaves(node):
    return [node] if isinstance(node, str) else leaves(node["first"]) + leaves(node["second"])


def test_foxglove_shows_each_configured_panel_once_and_plots_numbers():
    layout = json.loads((CONFIG / "simgap.foxglove.json").read_text())
    panels = layout["configById"]
    assert sorted(leaves(layout["layout"])) == sorted(panels)
    plots = [path["value"] for key in panels if "Plot!" in key for path in panels[key]["paths"]]
    assert {field_type(path, ".") for path in plots} == {float}
    assert field_type(panels["StateTransitions!state"]["paths"][0]["value"], ".") is str
    assert field_type(panels["RawMessages!alarms"]["topicPath"], ".") is list
    assert list(panels["3D!arm"]["topics"]) == [f"/{topics.MARKERS}"]


def test_plotjuggler_subscribes_to_all_that_it_plots_and_its_splitter_adds_up():
    root = ElementTree.parse(CONFIG / "simgap.plotjuggler.xml").getroot()
    curves = [curve.get("name") for curve in root.iter("curve")]
    assert {field_type(curve, "/") for curve in curves} == {float}
    selected = root.find(".//selected_topics").get("value").split(";")
    assert {"/".join(curve.split("/")[:3]) for curve in curves} == set(selected)
    splitter = root.find(".//DockSplitter")
    assert int(splitter.get("count")) == len(splitter) == len(splitter.get("sizes").split(";"))
