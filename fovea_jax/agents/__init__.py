"""Short compositions of networks and control."""
