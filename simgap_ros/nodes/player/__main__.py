from simgap_ros.nodes.player.node import main

main()
