"""A stage's client and server in one process, with a stand-in for Serve's handle."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from ray.exceptions import ActorUnavailableError

from serve_app.cascade.stages import StageLostError
from serve_app.deployments import batch, stage_client, stage_server
from serve_app.deployments.stage_client import StageClient
from serve_app.deployments.stage_server import StageServer


class Panic(BaseException):
    pass


class Work(str):
    size = property(len)


class Replica(StageServer):
    def __init__(self):
        super().__init__()
        self.started, self.holding, self.reported, self.release = [], 0, 0, asyncio.Event()

    async def work(self, item, parent, report):
        self.started.append(item)
        if item == "panic":
            raise Panic
        self.holding += 1
        try:
            if item == "hold":
                await self.release.wait()
            while item == "stream" and self.reported < 1000:
                await report(self.reported)
                self.reported += 1
        finally:
            self.holding -= 1
        return item

    def __del__(self):
        """Serve awaits a stage's destructor; the garbage collector cannot."""


class Response:
    """Like Serve's, it waits for a replica, and takes a message from it only when asked for one."""

    def __init__(self, handle, jobs):
        self._handle, self._messages = handle, handle.replica.run(jobs)

    async def __anext__(self):
        await self._handle.reachable.wait()
        if self._handle.error:
            raise self._handle.error
        return await anext(self._messages)

    def cancel(self):
        self._closing = asyncio.ensure_future(self._messages.aclose())


class Handle:
    deployment_name = "Stage"

    def __init__(self):
        self.replica, self.calls, self.error, self.reachable = Replica(), [], None, asyncio.Event()
        self.reachable.set()

    def options(self, **_):
        return self

    def remote(self, jobs):
        self.calls.append([work for _, _, work in jobs])
        return Response(self, jobs)

    def broadcast(self, method, job_ids):
        return SimpleNamespace(results_async=lambda **_: getattr(self.replica, method)(job_ids))


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


async def cancelled(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def loss_of(job):
    with pytest.raises(StageLostError) as lost:
        await asyncio.wait_for(job, 30)
    return lost.value


@pytest.fixture
def handle(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    return Handle()


@pytest.fixture
def stage(handle):
    return StageClient(handle, has_fallback=True, gap_s=lambda: 0, on_loss=lambda: None)


async def test_jobs_share_a_call_and_a_slow_one_holds_up_no_other(stage, handle):
    slow, quick = (asyncio.create_task(stage(Work(work))) for work in ("hold", "quick"))
    assert await quick == "quick"
    handle.replica.release.set()
    assert (await slow, handle.calls) == ("hold", [["hold", "quick"]])


async def test_a_call_is_bounded_in_jobs_and_in_bytes(stage, handle):
    await asyncio.gather(*(stage(Work("quick")) for _ in range(stage_client._MAX_BATCH_JOBS + 1)))
    await asyncio.gather(*(stage(Work("x" * 600_000)) for _ in range(3)))
    assert list(map(len, handle.calls)) == [stage_client._MAX_BATCH_JOBS, 1, 2, 1]


async def test_a_job_is_cancelled_or_panics_alone(stage, handle):
    left, stays, panics = (asyncio.create_task(stage(Work(work))) for work in ("hold", "hold", "panic"))
    assert (await loss_of(panics)).begun
    await cancelled(left)
    await until(lambda: handle.replica.holding == 1)
    handle.replica.release.set()
    assert await stays == "hold"


async def test_a_job_cancelled_before_its_call_leaves_is_never_sent(stage, handle):
    on_sent = Mock()
    left, stays = (
        asyncio.create_task(stage(Work("left"), None, on_sent)),
        asyncio.create_task(stage(Work("stays"))),
    )
    await asyncio.sleep(0)
    await cancelled(left)
    assert (await stays, handle.replica.started, on_sent.call_count) == ("stays", ["stays"], 0)


@pytest.mark.parametrize("a_replica_takes_it", [True, False])
async def test_a_job_cancelled_on_its_way_was_sent_only_if_a_replica_takes_it(
    stage, handle, monkeypatch, a_replica_takes_it
):
    monkeypatch.setattr(stage_client, "_SETTLE_S", 30 if a_replica_takes_it else 0.01)
    handle.reachable.clear()
    job = asyncio.create_task(stage(Work("hold"), None, on_sent := Mock()))
    await until(lambda: handle.calls)
    if a_replica_takes_it:
        asyncio.get_running_loop().call_later(0.01, handle.reachable.set)
    await cancelled(job)
    handle.reachable.set()
    await until(lambda: not stage._tasks)
    assert on_sent.call_count == len(handle.replica.started) == a_replica_takes_it
    assert not handle.replica.holding


async def test_a_missing_stage_begins_nothing_and_only_one_call_waits_for_it(stage, handle, monkeypatch):
    monkeypatch.setattr(stage_client, "_WAIT_WITH_FALLBACK_S", 0.01)
    handle.reachable.clear()
    assert not (await loss_of(stage(Work("first"), None, on_sent := Mock()))).begun
    monkeypatch.setattr(stage_client, "_WAIT_WITH_FALLBACK_S", 30)
    waiting = asyncio.create_task(stage(Work("waits")))
    await until(lambda: len(handle.calls) == 2)
    assert not (await loss_of(stage(Work("falls back"), None, on_sent))).begun
    handle.reachable.set()
    assert [await waiting, *await asyncio.gather(stage(Work("a")), stage(Work("b")))] == ["waits", "a", "b"]
    assert (handle.replica.started, on_sent.call_count) == (["waits", "a", "b"], 0)


async def test_a_job_that_dies_with_its_replica_was_begun(stage, handle):
    handle.error = ActorUnavailableError("killed", None)
    on_sent = Mock()
    assert (await loss_of(stage(Work("any"), None, on_sent))).begun
    on_sent.assert_called_once()


async def test_a_long_job_is_given_up_only_when_its_replica_falls_silent(stage, handle, monkeypatch):
    monkeypatch.setattr(stage_server, "HEARTBEAT_S", 0.01)
    job = asyncio.create_task(stage(Work("hold")))
    await until(lambda: handle.replica.holding)
    monkeypatch.setattr(batch, "_SILENCE_S", 0.5)
    await asyncio.sleep(0.7)
    assert not job.done()
    handle.reachable.clear()
    assert (await loss_of(job)).begun


@pytest.mark.parametrize("reads_on", [True, False])
async def test_a_slow_reader_pauses_its_own_stream_and_no_other_job(stage, handle, reads_on):
    read, may_read = [], asyncio.Event()

    async def reader(progress):
        await may_read.wait()
        read.append(progress)

    stream = asyncio.create_task(stage(Work("stream"), reader))
    for _ in range(100):
        assert await stage(Work("quick")) == "quick"
    assert 0 < handle.replica.reported < 50
    if reads_on:
        may_read.set()
        assert (await stream, read) == ("stream", list(range(1000)))
    else:
        await cancelled(stream)
    await until(lambda: not (handle.replica.holding or stage._tasks))


async def test_a_call_dropped_just_as_a_replica_takes_it_is_closed(handle):
    taken, call = asyncio.get_running_loop().create_future(), Mock()

    class Assigned:
        """As in Serve, only a read finds out which call there is to cancel."""

        call = None

        async def __anext__(self):
            self.call = await taken
            await asyncio.Event().wait()

        def cancel(self):
            if self.call:
                self.call.cancel()

    handle.remote = lambda _: Assigned()
    sending = asyncio.create_task(batch.Batch().send(handle, 30))
    await asyncio.sleep(0)
    taken.set_result(call)
    await cancelled(sending)
    call.cancel.assert_called_once()
