"""Read and write URDF and MJCF."""
