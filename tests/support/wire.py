"""What the scripted provider sends and refuses in each API."""

import json
import re
import uuid


def data(payload):
    return f"data: {json.dumps(payload, ensure_ascii=False)}\n\n".encode()


def chunk(finish=None, **delta):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return data({"id": "c1", "created": 1, "model": "m", "choices": choices})


def event(kind, **fields):
    return f"event: {kind}\n".encode() + data({"type": kind, **fields})


def words(text):
    return re.findall(r"\s*\S+|\s+", text or "")


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


DONE = b"data: [DONE]\n\n"


class Chat:
    def refusal(self, body):
        if "stream_options" in body and not body.get("stream"):
            return "stream_options needs stream"
        if not body["model"].startswith("gpt-"):
            return None
        thinking = body.get("reasoning_effort") != "none"
        if thinking and (body.get("tools") or "temperature" in body):
            return "not while reasoning"
        if "astra" in body["model"] and not thinking:
            return "reasoning cannot be turned off"
        if re.search("cache_control|thinking_blocks|is_error", json.dumps(body)):
            return "unknown field"
        return next((f"unsupported: {name}" for name in ("max_tokens", "n") if name in body), None)

    def reply(self, body, say):
        calls = [
            {
                "id": f"call_{uuid.uuid4().hex}",
                "type": "function",
                "function": {"name": name, "arguments": arguments},
            }
            for name, arguments in say.calls
        ]
        message = {"role": "assistant", "content": say.text, **({"tool_calls": calls} if calls else {})}
        finish = say.finish or ("tool_calls" if calls else "stop")
        choices = [{"index": i, "message": message, "finish_reason": finish} for i in range(body.get("n", 1))]
        reply = {
            "id": "c1",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": choices,
        }
        if say.tokens:
            read, written = say.tokens
            reply["usage"] = {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            }
        return reply | say.extra

    def events(self, body, say):
        reply = self.reply(body, say)
        choice = reply["choices"][0]
        yield data(
            {**reply, "usage": None, "choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]}
        )
        yield from (chunk(content=word) for word in words(say.text))
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            first, rest = halves(call["function"]["arguments"])
            yield chunk(
                tool_calls=[{**call, "index": index, "function": {**call["function"], "arguments": first}}]
            )
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": rest}}])
        yield chunk(choice["finish_reason"])
        if body.get("stream_options", {}).get("include_usage") and "usage" in reply:
            yield data({**reply, "choices": []})
        yield DONE


class Messages:
    def refusal(self, body):
        allowed = """model max_tokens messages system stream tools tool_choice thinking output_config
            stop_sequences metadata cache_control"""
        turns = [
            turn | {"content": [{"type": "text", "text": turn["content"]}]}
            if isinstance(turn["content"], str)
            else turn
            for turn in body["messages"]
        ]
        last = turns[-1]
        blocks = [block for turn in turns for block in turn["content"]]
        problems = {
            "unknown parameter": set(body) - set(allowed.split()),
            "max_tokens is required": "max_tokens" not in body,
            "roles must alternate": any(
                t["role"] != ("user", "assistant")[i % 2] for i, t in enumerate(turns)
            ),
            "empty text block": any(block.get("text") == "" for block in blocks),
            "unmatched tool result": {b["id"] for b in blocks if b["type"] == "tool_use"}
            != {b["tool_use_id"] for b in blocks if b["type"] == "tool_result"},
            "bad prefill": last["role"] == "assistant"
            and (
                "opus" in body["model"]
                or "output_config" in body
                or last["content"][-1]["text"][-1].isspace()
            ),
        }
        return next((problem for problem, found in problems.items() if found), None)

    def reply(self, body, say):
        thinks = "opus" in body["model"] and body.get("thinking") != {"type": "disabled"}
        content = [{"type": "thinking", "thinking": "", "signature": "sig"}] if thinks else []
        content += [{"type": "text", "text": say.text}] if say.text else []
        content += [
            {
                "type": "tool_use",
                "id": f"toolu_{uuid.uuid4().hex}",
                "name": name,
                "input": json.loads(arguments),
            }
            for name, arguments in say.calls
        ]
        stop = "max_tokens" if say.finish == "length" else "tool_use" if say.calls else "end_turn"
        usage = {"input_tokens": say.tokens[0], "output_tokens": say.tokens[1], **say.extra}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": stop,
            "usage": usage,
        }

    def events(self, body, say):
        reply = self.reply(body, say)
        usage = reply["usage"]
        yield event(
            "message_start",
            message={**reply, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}},
        )
        for index, block in enumerate(reply["content"]):
            if block["type"] == "text":
                start, deltas = (
                    {"text": ""},
                    [{"type": "text_delta", "text": word} for word in words(block["text"])],
                )
            elif block["type"] == "thinking":
                start, deltas = {"signature": ""}, [{"type": "signature_delta", "signature": "sig"}]
            else:
                parts = halves(json.dumps(block["input"]))
                start, deltas = (
                    {"input": {}},
                    [{"type": "input_json_delta", "partial_json": part} for part in parts],
                )
            yield event("content_block_start", index=index, content_block=block | start)
            yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield event("content_block_stop", index=index)
        yield event(
            "message_delta",
            delta={"stop_reason": reply["stop_reason"]},
            usage={"output_tokens": usage["output_tokens"]},
        )
        yield event("message_stop")


class Responses:
    def refusal(self, body):
        if "store" not in body:
            return "would be stored"
        return "tools are flat" if any("function" in tool for tool in body.get("tools", ())) else None

    def reply(self, body, say):
        output = [{"type": "reasoning", "id": "rs_1", "summary": []}]
        if say.text:
            output.append(
                {
                    "type": "message",
                    "id": "msg_1",
                    "status": "completed",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": say.text, "annotations": []}],
                }
            )
        output += [
            {
                "type": "function_call",
                "call_id": f"call_{uuid.uuid4().hex}",
                "name": name,
                "arguments": arguments,
            }
            for name, arguments in say.calls
        ]
        usage = {
            "input_tokens": say.tokens[0],
            "output_tokens": say.tokens[1],
            "total_tokens": sum(say.tokens),
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "store": body["store"],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "model": body["model"],
            "status": "completed",
            "output": output,
            "usage": usage,
        }

    def events(self, body, say):
        for number, (kind, fields) in enumerate(self._events(self.reply(body, say))):
            yield event(f"response.{kind}", sequence_number=number, **fields)

    def _events(self, reply):
        yield "created", {"response": {**reply, "status": "in_progress", "output": []}}
        for index, item in enumerate(reply["output"]):
            place = {"output_index": index, "item_id": item.get("id", "fc_1")}
            empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
            yield "output_item.added", {"output_index": index, "item": item | empty}
            for part in item.get("content", ()):
                place |= {"content_index": 0, "logprobs": []}
                yield "content_part.added", place | {"part": part | {"text": ""}}
                yield from (("output_text.delta", place | {"delta": word}) for word in words(part["text"]))
            for part in halves(item["arguments"]) if "arguments" in item else ():
                yield "function_call_arguments.delta", place | {"delta": part}
            yield "output_item.done", {"output_index": index, "item": item}
        yield "completed", {"response": reply}


APIS = {"completions": Chat(), "messages": Messages(), "responses": Responses()}
