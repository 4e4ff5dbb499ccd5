"""Providers that sign in through a cloud's own library. Each library is an extra."""
