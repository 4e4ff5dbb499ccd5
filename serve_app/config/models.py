"""The settings of a model, and of each endpoint where it lives."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator

from serve_app.config.fields import Amount, Name, Section, Url, Variable, like, merged
from serve_app.config.quirks import Quirks, Server

MOST_RETRIES = 5
CLOUDS = ("bedrock", "vertex")
_USUAL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "openai_responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
}
# A bare `/models` is where Azure AI's routes start.
_ROUTE = re.compile(
    r"(?i)(/(?:chat|(?:chat/)?completions?|responses|messages(?:/count_tokens)?|embeddings)"
    r"|(?<=/v1)/models|(?<=/api)/generate|/models/[^/]+:\w*generateContent)/*$"
)
_OF_THE_WHOLE_MODEL = ("endpoints", "fallback", "retries")
_OF_ONE_VENDOR = ("api_key_env", "base_url", "sign_in", "server", "region", "project")


def _without_a_route(url: str) -> str:
    parts = urlsplit(url)
    if route := _ROUTE.search(parts.path):
        raise ValueError(f"must end before `{route[1]}`: the gateway adds the route itself")
    if parts.fragment or parts.port == 0:  # Reading the port also checks it.
        raise ValueError("must have neither a `#` nor the port 0")
    return url


def _handed_to(entry: Any, shared: dict[str, Any]) -> dict[str, Any]:
    """A key or an address is one vendor's, so an entry that goes to another gets neither."""
    own = shared | entry if isinstance(entry, dict) else shared
    vendors = {str(each.get("api")).removesuffix("_responses") for each in (own, shared)}
    # One server of the model's own may speak several APIs.
    hosts = {urlsplit(str(each.get("base_url"))).netloc for each in (own, shared)}
    is_one_server = len(hosts) == 1 and all(hosts) and vendors.isdisjoint(CLOUDS)
    is_elsewhere = "api" in shared and len(vendors) > 1 and not is_one_server
    return {name: value for name, value in shared.items() if not (is_elsewhere and name in _OF_ONE_VENDOR)}


Region = Annotated[str, like(r"[a-z][a-z0-9-]{1,39}", "a region's name, such as us-east-1 or europe-west4")]
Project = Annotated[
    str,
    Field(coerce_numbers_to_str=True),
    like(r"[a-z0-9][a-z0-9.:-]{0,99}", "a Google Cloud project's id or number"),
]


class Price(Section):
    """USD per million tokens. Cache prices that are left out equal `input`."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None
    cache_write_1h: Amount | None = None


class ModelSettings(Section):
    api: Literal["openai", "openai_responses", "anthropic", "bedrock", "vertex", "embedded", "recorded"]
    model: str = Field(min_length=1)
    base_url: Annotated[Url, AfterValidator(_without_a_route)] | None = None
    api_key_env: Variable | None = None
    sign_in: Literal["azure"] | None = None
    region: Region | None = None
    project: Project | None = None
    server: Server | None = None
    base_model: str | None = None
    price: Price | None = None
    timeout_s: PositiveFloat = 300
    retries: int = Field(default=2, ge=0, le=MOST_RETRIES)
    params: dict[str, Any] = {}
    quirks: Quirks = Field(default_factory=Quirks)
    quantization: str = "Q8_0"
    pairs: str | None = None
    side: Literal["cheap", "strong", "sample"] = "strong"
    endpoints: tuple["EndpointSettings", ...] = ()
    fallback: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _hand_down(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(entries := given.get("endpoints"), list)):
            return given
        shared = {name: value for name, value in given.items() if name not in _OF_THE_WHOLE_MODEL}
        return given | {"endpoints": [merged(_handed_to(entry, shared), entry) for entry in entries]}

    @field_validator("endpoints")
    @classmethod
    def _distinct(cls, endpoints: tuple["EndpointSettings", ...]) -> tuple["EndpointSettings", ...]:
        names = [endpoint.name for endpoint in endpoints if endpoint.name]
        if not endpoints:
            raise ValueError("must list at least one")
        if len(set(names)) < len(names):
            raise ValueError("two have the same `name`")
        return endpoints

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or (None if self.base_url else _USUAL_KEYS.get(self.api))

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if "endpoints" in self.model_fields_set:  # Each of them has to be complete.
            return self
        if (self.api == "recorded") != (self.pairs is not None):
            raise ValueError("`pairs` goes with `api: recorded`, and only with it")
        if self.server not in (None, "openai", "anthropic", "embedded", *CLOUDS) and not self.base_url:
            raise ValueError(f"`server: {self.server}` needs a `base_url`")
        for mistake in self._mistakes_of_cloud():
            raise ValueError(mistake)
        return self

    def _mistakes_of_cloud(self) -> Iterator[str]:
        for name, apis in (("region", CLOUDS), ("project", ("vertex",))):
            if self.api in apis and not getattr(self, name):
                yield f"`api: {self.api}` needs a `{name}`"
            if self.api not in apis and getattr(self, name):
                yield f"`{name}` goes only with `api: {'` or `api: '.join(apis)}`"
        if self.api == "vertex" and self.api_key_env:
            yield "`api: vertex` takes Google's default credentials, and no `api_key_env`"
        if self.sign_in and self.api not in ("openai", "openai_responses", "anthropic"):
            yield f"`sign_in: azure` does not go with `api: {self.api}`"
        if self.sign_in and (self.api_key_env or not self.base_url):
            yield "`sign_in: azure` needs a `base_url`, and takes the place of `api_key_env`"


class EndpointSettings(ModelSettings):
    """One place where a model lives: the model's settings, with the entry's own over them."""

    name: Name | None = None
    weight: PositiveFloat = 1

    @model_validator(mode="before")
    @classmethod
    def _hand_down(cls, given: Any) -> Any:
        for name in _OF_THE_WHOLE_MODEL:
            if isinstance(given, dict) and name in given:
                raise ValueError(f"`{name}` belongs to the model, not to one endpoint")
        return given
