"""What runs on the user's machine when the sweep runs on a cluster."""
