"""Buying answers and verdicts from the command line: without Ray, and never the same one twice."""
