"""A Router's lane and real stages in one process, with a stand-in for Serve's handle."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from serve_app.cascade.stages import StageLostError
from serve_app.deployments import lane as lane_module
from serve_app.deployments import link as link_module
from serve_app.deployments import stage as stage_module
from serve_app.deployments.lane import Lane
from serve_app.deployments.link import Link
from serve_app.deployments.stage import Stage
from serve_app.deployments.switchboard import Switchboard


class Panic(BaseException):
    pass


class Replica(Stage):
    def __init__(self):
        super().__init__()
        self.holding, self.release = [], asyncio.Event()

    async def work(self, item, parent, report):
        if item == "panic":
            raise Panic
        if item == "hold":
            self.holding.append(item)
            try:
                await self.release.wait()
            finally:
                self.holding.pop()
        return id(self)

    def __del__(self):
        """Serve awaits a stage's destructor; the garbage collector cannot."""


class Handle:
    deployment_name = "Stage"

    def __init__(self):
        self.running = []
        self.accept = SimpleNamespace(remote=self._accept_everywhere)

    async def _accept_everywhere(self, invitation):
        self.invitation = invitation
        for replica in self.running:
            await replica.accept(invitation)

    def broadcast(self, method, invitation):
        return SimpleNamespace(results_async=lambda **_: self._accept_everywhere(invitation))


async def until(holds):
    async with asyncio.timeout(30):
        while not await holds():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def holding(*replicas, jobs):
    async def holds():
        return sum(len(replica.holding) for replica in replicas) == jobs

    return until(holds)


def served_by(lane, replica):
    async def holds():
        return await lane("quick") == id(replica)

    return until(holds)


@pytest.fixture
def handle():
    return Handle()


@pytest.fixture
async def lane(handle, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    monkeypatch.setattr(stage_module, "take_turns", lambda: None)
    monkeypatch.setattr(stage_module, "collect_on_a_timer", lambda _: None)
    monkeypatch.setattr(link_module, "_PULSE_S", 0.02)
    monkeypatch.setattr(lane_module, "_INVITE_EVERY_S", (0.01, 0.02))
    with closing(Switchboard("127.0.0.1")) as switchboard:
        await switchboard.open()
        with closing(Lane(handle, switchboard, has_fallback=True, on_loss=lambda: None)) as lane:
            yield lane


@pytest.fixture
async def first(lane, handle):
    handle.running.append(replica := Replica())
    await lane.warm_up(30)
    return replica


async def test_with_no_replica_a_job_is_lost_and_was_never_begun(lane):
    with pytest.raises(StageLostError) as lost:
        await lane("quick")
    assert not lost.value.begun


async def test_a_new_replica_gets_the_jobs_while_the_old_one_is_busy(lane, handle, first):
    held = [asyncio.create_task(lane("hold")) for _ in range(3)]
    await holding(first, jobs=3)
    handle.running.append(second := Replica())
    await served_by(lane, second)
    held += [asyncio.create_task(lane("hold")) for _ in range(3)]
    await holding(first, second, jobs=6)
    assert (len(first.holding), len(second.holding)) == (3, 3)


async def test_a_job_is_cancelled_or_panics_alone(lane, first):
    left, stays = (asyncio.create_task(lane("hold")) for _ in range(2))
    await holding(first, jobs=2)
    left.cancel()
    await holding(first, jobs=1)
    with pytest.raises(StageLostError):
        await asyncio.wait_for(lane("panic"), 30)
    first.release.set()
    assert await stays == id(first)


async def test_a_stopping_replica_serves_until_its_successor_does_and_finishes_its_jobs(lane, handle, first):
    held = asyncio.create_task(lane("hold"))
    await holding(first, jobs=1)
    handle.running.clear()
    stopped = asyncio.create_task(Stage.__del__(first))
    await asyncio.sleep(0.2)
    assert await lane("quick") == id(first)
    handle.running.append(second := Replica())
    await served_by(lane, second)
    await asyncio.sleep(0.2)
    assert not stopped.done()
    first.release.set()
    assert await held == id(first)
    await asyncio.wait_for(stopped, 30)


async def test_a_stall_loses_only_the_jobs_that_the_replica_has_said_nothing_of(lane, handle, monkeypatch):
    monkeypatch.setattr(lane_module, "_STALLED_AFTER_S", 0.5)
    await asyncio.sleep(0)
    reader, writer = await asyncio.open_connection(handle.invitation.host, handle.invitation.port)
    with closing(writer):
        writer.write(handle.invitation.ticket)
        await lane.warm_up(30)
        stalling, progress = Link(reader, writer), asyncio.Queue()
        begun, unheard_of = (asyncio.create_task(lane("any", progress.put)) for _ in range(2))
        await asyncio.sleep(0)
        stalling.send("progress", 1, "a chunk")
        with pytest.raises(StageLostError):
            await asyncio.wait_for(unheard_of, 30)
        stalling.send("done", 1, "the answer")
        assert (await progress.get(), await begun) == ("a chunk", "the answer")
