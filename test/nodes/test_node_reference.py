"""docs/ros.md against the running nodes."""

import re
import time
from pathlib import Path

import yaml
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy

from simgap_ros.nodes.support.reference import reference

PAGE = (Path(__file__).parents[2] / "docs" / "ros.md").read_text("utf-8")
OF_EVERY_NODE = ("use_sim_time", "start_type_description_service")


def table(heading):
    """The rows under a heading, by their first cell, without the code marks."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    cells = [[cell.strip().replace("`", "") for cell in row] for row in rows]
    return {row[0]: row[1:] for row in cells}


def ask(rig, node, service, kind, **request):
    client = node.create_client(kind, service)
    rig.until(client.service_is_ready)
    replies, due = [], [0.0]

    def answered():
        """Fast DDS drops a reply to a client that the service has not met yet, so ask again."""
        if time.monotonic() > due[0]:
            replies.append(client.call_async(kind.Request(**request)))
            due[0] = time.monotonic() + 2.0
        return next((reply.result() for reply in replies if reply.done()), None)

    return rig.until(answered)


def parameters_of(rig, node, name):
    listed = ask(rig, node, f"{name}/list_parameters", ListParameters).result.names
    names = [each for each in listed if each not in OF_EVERY_NODE]
    values = ask(rig, node, f"{name}/get_parameters", GetParameters, names=names).values
    described = ask(rig, node, f"{name}/describe_parameters", DescribeParameters, names=names)
    for each, value, descriptor in zip(names, values, described.descriptors, strict=True):
        assert descriptor.description, each
        ranges = [*descriptor.floating_point_range, *descriptor.integer_range]
        yield each, (parameter_value_to_python(value), [(r.from_value, r.to_value) for r in ranges])


def documented_parameters(heading):
    for name, (default, bounds, _) in table(heading).items():
        ends = [tuple(map(float, bounds.split(" to ")))] if bounds else []
        yield name, (yaml.safe_load(default), ends)


def test_the_page_is_the_one_that_the_code_gives():
    assert reference() == PAGE


def test_the_reference_lists_the_topics_services_and_parameters_that_the_monitor_has(rig):
    rig.start("monitor")
    node = rig.node("reader")
    documented = dict(documented_parameters("Monitor parameters"))
    assert dict(parameters_of(rig, node, "simgap_monitor")) == documented

    def of_monitor(listing):
        found = listing("simgap_monitor", "/")
        return {
            name[1:]: re.sub("/(msg|srv)/", "/", types[0])
            for name, types in found
            if name.startswith("/simgap/")
        }

    topics = {name: row for name, row in table("Outputs").items() if name.startswith("simgap/")}
    rig.until(lambda: "simgap_monitor" in node.get_node_names())
    rig.until(lambda: len(of_monitor(node.get_service_names_and_types_by_node)) >= 10)
    assert of_monitor(node.get_service_names_and_types_by_node) == {
        name: row[0] for name, row in table("Services").items()
    }
    published = of_monitor(node.get_publisher_names_and_types_by_node)
    del published["simgap/fit_request"]  # between our own nodes, as the hidden ones are
    published = {name: kind for name, kind in published.items() if "/_" not in name}
    assert published == {name: row[0] for name, row in topics.items()}
    for name, (_, latched, _) in topics.items():
        (publisher,) = node.get_publishers_info_by_topic(f"/{name}")
        assert (publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL) == bool(
            latched
        )
