from simgap_ros.nodes.simulator.node import main

main()
