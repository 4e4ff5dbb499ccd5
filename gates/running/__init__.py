"""Running gates: in a chain, in helper processes and in a sandbox."""
