"""Calling models: their addresses, quirks, prices and failures."""
