"""The record of every request: spooled to a local file, then shipped to a database."""
