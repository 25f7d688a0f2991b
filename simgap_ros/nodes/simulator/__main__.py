from simgap_ros.nodes.simulator.node import Simulator
from simgap_ros.nodes.support.process import run_node

run_node(Simulator)
