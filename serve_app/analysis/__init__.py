"""What the command line and the dashboard work out: estimate, replay, tune and report."""
