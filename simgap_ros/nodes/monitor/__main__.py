from simgap_ros.nodes.monitor.node import main

main()
