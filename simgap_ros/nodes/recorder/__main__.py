from simgap_ros.nodes.recorder.node import Recorder
from simgap_ros.nodes.support.process import run_node

run_node(Recorder)
