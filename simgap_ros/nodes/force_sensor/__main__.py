from simgap_ros.nodes.force_sensor.node import ForceSensorNode
from simgap_ros.nodes.support.process import run_node

run_node(ForceSensorNode)
