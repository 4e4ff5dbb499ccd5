"""Gates that work outside the GateEvaluator's process, and thinking in front of an answer, over HTTP."""

import json

from tests.support import needs
from tests.support.provider import Say

TESTS = (
    "import pytest\n@pytest.mark.parametrize('n', [2, 3])\ndef test_double(n):\n    assert double(n) == 2 * n"
)


def test_pytest_functions_are_run(ask, provider):
    needs.program("bwrap")
    for body, reason in (("2 * n", None), ("n + 2", "a test failed")):
        script = provider.script(Say(f"```python\ndef double(n):\n    return {body}\n```"))
        assert ask(script, "code", hintgate={"tests": TESTS}).attempts[0].get("reason") == reason


def test_thousands_of_rows_are_grounded_in_a_megabyte_of_prompt(ask, provider):
    vendors = [f"Vendor {number} Ltd" for number in range(6000)]
    prompt = "\n".join(f"{vendor}: {'goods delivered ' * 11}" for vendor in vendors)
    for last, gate in (("Vendor 5999 Ltd", None), ("Vendor 6000 Ltd", "grounded")):
        answer = {"vendor": [*vendors[:-1], last], "items": [{"price": 1}] * 6000, "total": 6000}
        script = provider.script(Say(json.dumps(answer)))
        messages = [{"role": "system", "content": prompt}, *script.messages]
        assert ask(script, "invoice", messages=messages).attempts[0].get("gate") == gate


def test_gates_judge_what_follows_the_thinking(ask, provider):
    refusal = ask(provider.script(Say("<think>Should I?</think>I cannot help with that.")))
    assert (refusal.attempts[0]["gate"], refusal.outcome) == ("empty_or_hedged", "large")
    reply = ask(provider.script(Say('<think>Easy.</think>{"a": 1}')), response_format={"type": "json_object"})
    assert (reply.outcome, reply.text, reply.message["reasoning_content"]) == ("small", '{"a": 1}', "Easy.")
