"""What travels between the Router and a stage.

A handle call costs about a millisecond of CPU whatever it carries. So jobs that are ready together
share one streaming call, whose messages are lists of events. The first message is sent within a moment,
even if it is empty, and tells the Router that a replica has the jobs.
"""

from typing import Any, Literal

from serve_app.telemetry.tracing import Parent

Job = tuple[int, Parent, Any]
"""An id that is unique among Routers, the span to continue, and the work."""

Event = tuple[int, Literal["progress", "done", "crashed"], Any]
"""A job's id, what happened to it, and its progress or result."""

HEARTBEAT_S = 10
"""A replica with nothing to report sends an empty message this often."""
