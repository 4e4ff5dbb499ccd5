"""The gateway's settings, and reading them from a Serve config file."""
