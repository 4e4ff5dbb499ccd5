"""What a Router knows of the other Routers, and so how much of a limit it may take by itself."""

import asyncio
from dataclasses import dataclass, field

UNANNOUNCED_SHARE = 0.05
"""How much of what is left of a limit the Routers may take, between them, before telling each other."""


@dataclass(slots=True)
class Peers:
    routers: int = 1
    """This one included, as last counted."""
    in_touch: bool = False
    exchange_wanted: asyncio.Event = field(default_factory=asyncio.Event)

    def must_ask(self, unannounced: float, left: float) -> bool:
        """Whether to wait for the database's word before having taken this much."""
        return self.in_touch and self.routers > 1 and unannounced * self.routers > UNANNOUNCED_SHARE * left

    @property
    def unheard(self) -> int:
        """The Routers that cannot be heard from. Each is assumed to take as much as this one does."""
        return 0 if self.in_touch else self.routers - 1
