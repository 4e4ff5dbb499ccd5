"""Checks on a model's answer, one gate a file. Start at `gates.base`."""
