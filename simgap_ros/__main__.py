from simgap_ros.cli.main import main

main()
