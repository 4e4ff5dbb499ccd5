"""Whether two answers come to the same thing: True, False, or None for "cannot tell".

A false "the same" hides a loss, while "cannot tell" only costs a judge's verdict. So whatever is
not plain is None. All of it runs on event loops, and each step limits how much it reads.
"""

from gates.comparing.answers import agree

__all__ = ["agree"]
