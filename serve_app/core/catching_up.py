"""What escalations cost in conversations, beyond the warm calls that a caller going direct would make."""

from msgspec import Struct


class CatchingUp(Struct, frozen=True, omit_defaults=True):
    """Sums over the turns that a rule was tried on."""

    turns: int = 0
    earlier_turns: int = 0
    escalations: int = 0
    put_off_usd: float = 0
    rewrite_usd: float = 0

    def __add__(self, other: "CatchingUp") -> "CatchingUp":
        return CatchingUp(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))

    @property
    def usd(self) -> float:
        """What was put off is paid only if a later turn escalates. On average as many turns follow as precede."""
        if not self.turns:
            return 0
        served = 1 - self.escalations / self.turns
        is_paid: float = 1 - served ** (self.earlier_turns / self.turns)
        return is_paid * self.put_off_usd + served * self.rewrite_usd


class TurnCosts(Struct, frozen=True):
    number: int
    put_off_usd: float
    """What a later escalation pays to write this turn to the strong model's cache, if it is served cheaply."""
    rewrite_usd: float
    """What escalating it after a cheap turn is expected to add, because that cache has expired."""

    def catching_up(self, *, is_served: bool) -> CatchingUp:
        if is_served:
            return CatchingUp(1, self.number, put_off_usd=self.put_off_usd)
        return CatchingUp(1, self.number, escalations=1, rewrite_usd=self.rewrite_usd)
