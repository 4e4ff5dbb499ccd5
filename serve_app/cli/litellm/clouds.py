"""Deployments that sign in through a cloud's own credentials. None of those is carried over."""

import re

from serve_app.cli.litellm.source import Notes, Section, UnusableError
from serve_app.core.request import Json

_AZURE_SIGN_IN = ("azure_ad_token", "azure_ad_token_provider", "tenant_id", "client_id", "client_secret")


def bedrock(model: str, params: Section, notes: Notes) -> Json:
    route = re.match(r"(?:(?:converse|invoke)/)?(?:([a-z]{2}(?:-[a-z]+)+-\d)/)?(.*)", model, re.DOTALL)
    assert route is not None
    in_arn = re.match(r"arn:[\w-]+:bedrock:([\w-]+):", route[2])
    region = params.text("aws_region_name") or route[1] or (in_arn and in_arn[1])
    region = region or params.variable("AWS_REGION_NAME") or params.variable("AWS_REGION")
    if not region:
        notes.to_check.append(f"{params.place}: names no region, so it gets LiteLLM's default, us-west-2")
    settings = {"api": "bedrock", "model": route[2], "region": region or "us-west-2"}
    if (key := params.take("api_key")) is not None:
        settings["api_key_env"] = notes.key_variable(key, f"{params.place}.api_key", "BEDROCK_KEY")
    else:
        notes.to_check.append("Bedrock's credentials now come from AWS's usual variables, profile or role")
    return settings


def vertex(model: str, params: Section, notes: Notes) -> Json:
    if not (project := params.text("vertex_project", "VERTEXAI_PROJECT")):
        raise UnusableError("it has no `vertex_project`; add one and convert again")
    if not (region := params.text("vertex_location", "VERTEXAI_LOCATION")):
        notes.to_check.append(f"{params.place}: names no location, so it gets LiteLLM's default, us-central1")
    notes.to_check.append(
        "Vertex's credentials are now Google's defaults, such as GOOGLE_APPLICATION_CREDENTIALS"
    )
    return {"api": "vertex", "model": model, "project": project, "region": region or "us-central1"}


def signs_in_to_azure(params: Section, notes: Notes) -> bool:
    if given := [name for name in _AZURE_SIGN_IN if params.take(name) is not None]:
        notes.to_check.append(
            f"{params.place}: {', '.join(given)} became `sign_in: azure`, which reads "
            "AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or a managed identity"
        )
    return bool(given)


CLOUDS = {"bedrock": bedrock, "bedrock_converse": bedrock, "vertex_ai": vertex, "vertex_ai_beta": vertex}
