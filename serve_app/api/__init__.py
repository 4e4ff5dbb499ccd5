"""The HTTP side: routes, keys, limits and replies."""
