from simgap_ros.nodes.visualizer.node import main

main()
