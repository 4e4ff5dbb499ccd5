"""What travels between the Router and a stage.

A handle call costs about a millisecond of CPU whatever it carries. So jobs that are ready together
share one streaming call, and each one's events come back as soon as they exist.
"""

from typing import Any, Literal

from serve_app.telemetry.tracing import Parent

Job = tuple[int, Parent, Any]
"""An id that is unique among Routers, the span to continue, and the work."""

Event = tuple[int, Literal["progress", "done", "crashed"], Any]
"""A job's id, and what it has to say."""

ACKNOWLEDGE_S = 0.2
"""A stage with nothing to report says so after this long, which tells the Router that it lives."""
