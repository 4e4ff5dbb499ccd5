"""Holding each key to its rate and budget, across Routers that hear of each other only through the ledger."""
