"""The connection between a Router and a stage's replica, over real sockets."""

import asyncio
import pickle
from contextlib import closing
from random import Random

import pytest

from serve_app.deployments import link as link_module
from serve_app.deployments.link import Link
from serve_app.deployments.switchboard import Switchboard


class RouterEnd:
    def __init__(self):
        self.heard = []
        self.ended = asyncio.Event()

    async def take(self, link):
        await link.carry(lambda *message: self.heard.append(message), lambda: None)
        self.ended.set()


@pytest.fixture
async def router():
    with closing(Switchboard("127.0.0.1")) as switchboard:
        await switchboard.open()
        end = RouterEnd()
        end.invitation = switchboard.invitation(end.take)
        yield end


async def dial(router, ticket=None):
    reader, writer = await asyncio.open_connection(router.invitation.host, router.invitation.port)
    writer.write(ticket or router.invitation.ticket)
    return reader, writer


async def test_messages_of_any_size_arrive_whole_and_in_order(router):
    random, (reader, writer) = Random(0), await dial(router)
    link = Link(reader, writer)
    sent = [("done", job, random.randbytes(int(2 ** random.uniform(0, 23)))) for job in range(60)]
    for message in sent:
        link.send(*message)
        if random.random() < 0.3:
            await asyncio.sleep(0)
    await asyncio.sleep(0)
    writer.close()
    await router.ended.wait()
    assert router.heard == sent


async def test_a_message_that_cannot_be_sent_fails_alone(router):
    reader, writer = await dial(router)
    link = Link(reader, writer)
    link.send("done", 1)
    with pytest.raises(TypeError):
        link.send("done", 2, (letter for letter in "not to be pickled"))
    link.send("crashed", 2)
    await asyncio.sleep(0)
    writer.close()
    await router.ended.wait()
    assert router.heard == [("done", 1, None), ("crashed", 2, None)]


async def test_nothing_is_read_from_a_peer_without_the_ticket(router):
    reader, writer = await dial(router, ticket=bytes(len(router.invitation.ticket)))
    message = pickle.dumps(("done", 1, None))
    with closing(writer):
        writer.write(len(message).to_bytes(4) + message)
        writer.write_eof()
        assert await reader.read() == b""
    assert (router.heard, router.ended.is_set()) == ([], False)


async def test_a_silent_peer_is_hung_up_on(router, monkeypatch):
    monkeypatch.setattr(link_module, "_PULSE_S", 0.01)
    monkeypatch.setattr(link_module, "_DEAD_AFTER_S", 0.05)
    _, writer = await dial(router)
    with closing(writer):
        await asyncio.wait_for(router.ended.wait(), 30)
    assert router.heard == []
