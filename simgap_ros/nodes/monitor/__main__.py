from simgap_ros.nodes.monitor.node import Monitor
from simgap_ros.nodes.support.process import defer_to_the_driver, run_node

defer_to_the_driver()
run_node(Monitor)
