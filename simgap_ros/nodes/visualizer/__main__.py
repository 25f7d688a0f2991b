from simgap_ros.nodes.support.process import defer_to_the_driver, run_node
from simgap_ros.nodes.visualizer.node import Visualizer

defer_to_the_driver()
run_node(Visualizer)
