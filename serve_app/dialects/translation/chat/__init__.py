"""Chat Completions, to and from blocks. Its requests are the common form, and need no translator."""
