"""The live page: a monitor's snapshots as HTML, and the server that shows them. No ROS here."""
