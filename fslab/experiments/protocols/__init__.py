"""What one run of each study does. An edit here expires the local store of runs."""
