"""The five Serve deployments, and the only code that knows Ray."""
