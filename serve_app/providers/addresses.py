"""Where each API is, for a model with no `base_url`."""

from serve_app.config.models import ModelSettings


def usual_address(settings: ModelSettings) -> str:
    match settings.api, settings.region:
        case "anthropic", _:
            return "https://api.anthropic.com"
        case "bedrock", region:
            return f"https://bedrock-runtime.{region}.amazonaws.com"
        case "vertex", "global":
            return "https://aiplatform.googleapis.com"
        case "vertex", "us" | "eu" as regions:
            return f"https://aiplatform.{regions}.rep.googleapis.com"
        case "vertex", region:
            return f"https://{region}-aiplatform.googleapis.com"
    return "https://api.openai.com/v1"
