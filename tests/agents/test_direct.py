"""The clients with no gateway: the measure that the runs through it are held to."""

import copy
import json

import httpx
import pytest

from tests.agents import cases, task
from tests.agents.relay import Relay
from tests.agents.runs import first_difference, run_task

_FREE_FORM = ("input_schema", "parameters", "client_metadata")


def shape(value, path=""):
    """Every place in a body, named by the fields, types and roles that lead to it."""
    if isinstance(value, list):
        return {place for inner in value for place in shape(inner, f"{path}[]")}
    if not isinstance(value, dict) or path.endswith((*_FREE_FORM, "tool_use).input")):
        return {f"{path}: {type(value).__name__}"}
    path += f"({' '.join(value[name] for name in ('role', 'type') if name in value)})"
    return {place for name, inner in value.items() for place in shape(inner, f"{path}.{name}")}


def test_a_client_does_the_task_with_a_warm_cache(client, direct):
    run = direct(client)
    print(f"\n{client.name}, direct: ${run.bill_usd:.4f}, ending at {run.exchanges[-1].tokens.input} tokens")
    run.assert_done()
    tokens = [exchange.tokens for exchange in run.exchanges]
    assert len(tokens) == task.TURNS
    assert [turn.read for turn in tokens[1:]] == [turn.input for turn in tokens[:-1]]


def test_two_runs_send_the_same_bodies(client, direct):
    assert first_difference(direct(client), direct(client, 2), client.strong) is None


def test_the_relay_and_a_kinds_name_change_nothing_else(client, direct, vendors, folder):
    vendor = vendors[client.vendor]
    with Relay(vendor.url) as relay:
        run = run_task(client, relay.url, cases.kind_name(client, "strong"), [vendor], folder, task.coder())
        assert relay.errors == []
        httpx.get(f"{relay.url}/v1/nothing")
        assert len(relay.errors) == 1
    assert first_difference(run, direct(client), client.strong) is None


def test_a_change_in_the_order_of_fields_is_a_difference(direct):
    client = cases.STAND_INS["claude"]
    changed = copy.deepcopy(direct(client))
    changed.exchanges[3].raw = json.dumps(changed.exchanges[3].body, sort_keys=True)
    assert "turn 3" in first_difference(direct(client), changed, client.strong)


def test_a_spoiled_turn_that_reaches_the_client_leaves_the_task_undone(client, vendors, folder):
    vendor = vendors[client.vendor]
    run = run_task(client, vendor.url, client.strong, [vendor], folder, task.coder({3}, cheap=client.strong))
    assert "I cannot go on" in run.last_words
    assert run.wrong_files == task.STALE[1:]


@pytest.mark.agents
@pytest.mark.parametrize("real", cases.REAL_CLIENTS, ids=lambda client: client.name)
def test_a_stand_in_sends_what_the_real_client_sends(real, direct):
    original, imitation = direct(real), direct(cases.STAND_INS[real.name])
    last, last_imitated = original.exchanges[-1], imitation.exchanges[-1]
    assert shape(last_imitated.body) == shape(last.body)
    assert (last_imitated.path, list(last_imitated.body)) == (last.path, list(last.body))
    assert last_imitated.headers.keys() - {"connection"} <= last.headers.keys()
    assert last_imitated.headers.get("anthropic-beta") == last.headers.get("anthropic-beta")
    assert imitation.bill_usd == pytest.approx(original.bill_usd, rel=0.1)
