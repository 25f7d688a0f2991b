from simgap_ros.nodes.recorder.node import main

main()
