"""The plain types that every other package speaks. Nothing here does I/O."""
