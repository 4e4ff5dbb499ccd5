"""Whether two answers come to the same thing."""

from gates.comparing.final_answer import agree

__all__ = ["agree"]
