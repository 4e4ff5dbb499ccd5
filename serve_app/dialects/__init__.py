"""The three wire formats. Chat Completions is the common form that the rest of the code reads.

Each format is written once, in both directions, for callers and for providers.
"""
