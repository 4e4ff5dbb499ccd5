"""The settings of a caller's key."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from serve_app.config.fields import Amount, Digest, Section, Variable


class Budget(Section):
    usd: Amount
    per: Literal["day", "month"]


class KeyRights(Section):
    """What a key may do, whether it is in the config or was made while the gateway ran."""

    admin: bool = False
    kinds: tuple[str, ...] | None = None
    models: tuple[str, ...] | None = None
    provider_ids: tuple[str, ...] = ()
    requests_per_minute: Annotated[int, Field(gt=0, lt=2**63)] | None = None
    budget: Budget | None = None
    expires_at: datetime | None = None
    aliases: dict[str, str] = {}

    @field_validator("expires_at")
    @classmethod
    def _in_utc_unless_it_says(cls, moment: datetime | None) -> datetime | None:
        return moment and moment.replace(tzinfo=moment.tzinfo or UTC)

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and now >= self.expires_at.timestamp()

    def may_use_kind(self, kind: str) -> bool:
        return self.models is None if self.kinds is None else kind in self.kinds

    def may_use_model(self, model: str) -> bool:
        """A key held to some kinds cannot get around them by naming a model, nor the reverse."""
        return self.kinds is None if self.models is None else model in self.models


class KeySettings(KeyRights):
    key_env: Variable | None = None
    sha256: tuple[Digest, ...] = ()
    optional: bool = False

    @model_validator(mode="after")
    def _has_a_secret(self) -> Self:
        if not self.key_env and not self.sha256:
            raise ValueError("needs `key_env` or `sha256`")
        return self
