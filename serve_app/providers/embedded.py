"""Open models run in the replica's own process by mistral.rs."""

import asyncio
import json
import sys
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from serve_app.core.call import Call
from serve_app.core.errors import ApiError, UserError
from serve_app.core.request import Json
from serve_app.core.usage import Usage
from serve_app.dialects.base import text_of
from serve_app.dialects.chat import CHAT
from serve_app.dialects.chat.assembly import new_chunk
from serve_app.dialects.chat.request import output_cap
from serve_app.dialects.chat.usage import write_usage
from serve_app.dialects.reading import read_request
from serve_app.providers.base import Piece, Provider
from serve_app.providers.fitting import Fitted
from serve_app.providers.model import Model

_FILES = {"allow_patterns": ["*.json", "*.safetensors", "merges.txt"], "ignore_patterns": ["*/*"]}
_DEFAULT_CAP = 512


def download(name: str) -> Path:
    """The folder of a model given by hub name or by path. Shows progress if it must be fetched."""
    if Path(name).is_dir():
        return Path(name)
    try:
        folder = Path(snapshot_download(name, local_files_only=True, **_FILES))  # type: ignore[call-overload]
        if any(folder.glob("*.safetensors")):
            return folder
    except LocalEntryNotFoundError:
        pass
    print(f"Downloading {name} from huggingface.co; this happens once.", file=sys.stderr, flush=True)
    try:
        return Path(snapshot_download(name, **_FILES))  # type: ignore[call-overload]
    except OSError as error:
        raise UserError(f"cannot download `{name}`: {error}") from None


class EmbeddedProvider(Provider):
    def __init__(self, model: Model) -> None:
        from mistralrs import Runner, Which

        super().__init__(model)
        folder = download(model.settings.model)
        self._tokenizer_config = json.loads((folder / "tokenizer_config.json").read_bytes())
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = environment.from_string(self._tokenizer_config["chat_template"])
        # mistral.rs closes every turn, which rules out prefill; so the prompt is rendered here.
        self._runner = Runner(
            which=Which.Plain(model_id=str(folder)),  # type: ignore[arg-type]
            in_situ_quant=model.settings.quantization,
            jinja_explicit=str(Path(__file__).with_name("verbatim.jinja")),
            token_source="none",
        )

    def _request(self, call: Call, body: Json) -> Any:
        from mistralrs import ChatCompletionRequest

        request = read_request(CHAT, body)
        if lack := self.model.lacks(request):
            raise ApiError(400, "unsupported_request", f"The model `{call.model}` {lack}.")
        turns = [
            {"role": m["role"].replace("developer", "system"), "content": text_of(m.get("content"))}
            for m in body["messages"]
        ]
        opening = turns.pop()["content"] if call.prefilled else ""
        prompt = self._template.render(self._tokenizer_config, messages=turns, add_generation_prompt=True)
        stop, schema = body.get("stop"), request.view.schema
        return ChatCompletionRequest(
            model="default",
            messages=[{"role": "user", "content": prompt + opening}],
            stream=True,
            max_tokens=output_cap(body) or _DEFAULT_CAP,
            temperature=body.get("temperature"),
            top_p=body.get("top_p"),
            stop_seqs=[stop] if isinstance(stop, str) else stop,
            grammar=schema.decode() if schema else None,
            grammar_type="json_schema" if schema else None,
        )

    async def generate(self, call: Call, request: Fitted) -> AsyncGenerator[Piece]:
        own = self._request(call, request.body)
        # Dropping the iterator stops the generation.
        stream: Any = await asyncio.to_thread(self._runner.send_chat_completion_request, own)
        while step := await asyncio.to_thread(next, stream, None):
            choice = step.choices[0]
            chunk: Json = new_chunk({"content": choice.delta.content}, choice.finish_reason)
            if step.usage:
                chunk["usage"] = write_usage(Usage(step.usage.prompt_tokens, step.usage.completion_tokens))
            yield Piece([chunk])
