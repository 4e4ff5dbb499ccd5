"""A request's body is freed when it ends. Left in a cycle, it would wait for a rare full collection."""

import gc

import pytest

from bench.gateway import eventually
from serve_app.core.request import Request
from tests.support.provider import GOOD, HEDGE, Fail, Raw, Say
from tests.support.wire import chunk

CUT_OFF = Raw([chunk(content=GOOD), 0.01])


@pytest.fixture
def no_collector():
    gc.collect()
    gc.freeze()
    gc.disable()
    yield
    gc.unfreeze()
    gc.enable()


def assert_freed():
    eventually(lambda: not any(type(each) is Request for each in gc.get_objects()), 10)


@pytest.mark.parametrize("stream", [False, True])
def test_however_a_request_ends_nothing_holds_it(ask, provider, no_collector, stream):
    for kind, cheap, strong in [
        ("default", Say(), Say()),
        ("default", Say(HEDGE), Say()),
        ("default", CUT_OFF, CUT_OFF),
        ("default", Fail(400), Fail(400)),
        ("default", Raw([b"<html>"], "text/html"), Say()),
        ("hinted", [Say(HEDGE), Say()], Say("The", finish="length")),
        ("voted", Say(), Say()),
        ("private_shadow", Say(), Say()),
        ("audited", Say(), Say()),
    ]:
        ask(provider.script(cheap, strong), kind, stream=stream)
        assert_freed()
