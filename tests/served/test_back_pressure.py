"""A caller who stops reading, and a stage that is full."""

from contextlib import ExitStack

import pytest

from bench.gateway import eventually
from tests.served.test_streams import open_stream
from tests.support.provider import GOOD, Raw
from tests.support.wire import DONE, chunk


def test_a_caller_who_stops_reading_pauses_the_provider_and_is_dropped(ask, provider, rows):
    # 60 MB: more than all the buffers on the way can hold.
    script = provider.script(Raw([chunk(content=GOOD * 140)] * 6000 + [DONE]))
    # This model's `timeout_s` is under the wait for the caller, which must not count against it.
    with open_stream(ask, script, "impatient") as response:
        assert ask(provider.script()).outcome == "small"
        eventually(lambda: script.cheap[0].hung_up or script.cheap[0].finished, 90)
        assert not script.cheap[0].finished
        query = "SELECT * FROM requests WHERE id = :id AND outcome = 'cancelled'"
        [row] = rows(query, id=response.headers["x-hintgate-request-id"])
    assert (row["status"], row["receipt"]["estimated"], row["cost_usd"] > 0) == (499, True, True)


@pytest.mark.long
def test_a_call_past_max_ongoing_requests_falls_back_unbilled(deploy, provider):
    endless, turned_away = provider.script(Raw([chunk(content=GOOD), 600])), provider.script()
    with deploy([{"name": "CheapModel", "max_ongoing_requests": 2}]) as ask:
        with ExitStack() as streams:
            for _ in range(2):
                streams.enter_context(open_stream(ask, endless))
            assert (len(endless.cheap), endless.strong) == (2, [])
            reply = ask(turned_away)
        assert (reply.outcome, turned_away.cheap) == ("large", [])
        assert (reply.attempts[0]["error"], reply.attempts[0]["cost_usd"]) == ("no_replica", 0)
        eventually(lambda: ask(provider.script()).outcome == "small")
