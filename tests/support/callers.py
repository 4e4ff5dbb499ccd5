"""A caller for each dialect, built on the official SDKs, that echoes replies back as an agent does."""

import json

import anthropic
import openai

from bench.gateway import KEY

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


class Caller:
    def __init__(self, gateway, *, stream=False, **fields):
        self.gateway, self.stream, self.fields = gateway, stream, self.usual_fields() | fields
        self.history = [{"role": "user", "content": "What is the weather in Oslo?"}]
        self.events = []
        """Of the latest stream."""

    def turn(self, model):
        """Asks once and answers any calls. Returns the text, and each call's name and arguments."""
        self.reply = self.ask(model=model, **self.fields)
        return self.echo(self.reply)

    def _streamed(self, stream, final):
        with stream as events:
            self.events = list(events)
            return getattr(events, final)()

    @property
    def openai(self):
        return openai.OpenAI(base_url=f"{self.gateway.url}/v1", api_key=KEY, max_retries=0)


class ChatCaller(Caller):
    def usual_fields(self):
        tools = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
        return {"tools": tools, "reasoning_effort": "low"}

    def ask(self, **fields):
        api = self.openai.chat.completions
        if self.stream:
            return self._streamed(api.stream(messages=self.history, **fields), "get_final_completion")
        return api.create(messages=self.history, **fields)

    def echo(self, reply):
        message = reply.choices[0].message
        calls = message.tool_calls or []
        self.history += [
            message.model_dump(exclude_unset=True, exclude={"parsed"}, warnings=False),
            *({"role": "tool", "tool_call_id": c.id, "content": "Mild"} for c in calls),
        ]
        return message.content or "", [(c.function.name, json.loads(c.function.arguments)) for c in calls]


class ResponsesCaller(Caller):
    def usual_fields(self):
        tools = [{"type": "function", "name": "weather", "parameters": CITY, "strict": False}]
        include = ["reasoning.encrypted_content"]
        return {"tools": tools, "reasoning": {"effort": "low"}, "store": False, "include": include}

    def ask(self, **fields):
        api = self.openai.responses
        if self.stream:
            return self._streamed(api.stream(input=self.history, **fields), "get_final_response")
        return api.create(input=self.history, **fields)

    def echo(self, reply):
        own = {"parsed_arguments": True, "content": {"__all__": {"parsed"}}}
        calls = [item for item in reply.output if item.type.endswith("_call")]
        self.history += [
            item.model_dump(exclude_unset=True, exclude=own, warnings=False) for item in reply.output
        ]
        self.history += [{"type": f"{c.type}_output", "call_id": c.call_id, "output": "Mild"} for c in calls]
        made = [(c.name, json.loads(c.arguments) if c.type == "function_call" else c.input) for c in calls]
        return reply.output_text, made


class MessagesCaller(Caller):
    def usual_fields(self):
        tools = [{"name": "weather", "input_schema": CITY}]
        return {"tools": tools, "max_tokens": 4000, "thinking": {"type": "adaptive"}}

    def ask(self, **fields):
        api = anthropic.Anthropic(base_url=self.gateway.url, api_key=KEY, max_retries=0).messages
        if self.stream:
            return self._streamed(api.stream(messages=self.history, **fields), "get_final_message")
        return api.create(messages=self.history, **fields)

    def echo(self, reply):
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": "Mild"} for c in calls]
        self.history.append({"role": "assistant", "content": reply.content})
        self.history += [{"role": "user", "content": results}] if results else []
        text = "".join(block.text for block in reply.content if block.type == "text")
        return text, [(call.name, call.input) for call in calls]


CALLERS = {"chat": ChatCaller, "responses": ResponsesCaller, "messages": MessagesCaller}
