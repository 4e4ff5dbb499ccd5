"""One client doing the task once, and what the vendors saw of it."""

import json
import re
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pytest
import sqlalchemy as sql

from bench.gateway import KEY, eventually
from tests.agents import task
from tests.agents.relay import Relay
from tests.support.in_process import in_process
from tests.support.provider import PROVIDER_KEY

_VARYING = {
    "folder": r"run[0-9a-f]{8}",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "device": r'(?<=device_id\\":\\")[0-9a-f]{64}',
    "start": r'(?<=turn_started_at_unix_ms\\":)\d+',
    "duration": r"(?<=Wall time )[\d.]+",
    "date": r"\b\d{4}-\d\d-\d\d\b",
}
"""All that differs between two runs of one client, apart from the order of Codex's `client_metadata`."""


@dataclass
class Run:
    model: str
    """The name that the client sent."""
    last_words: str
    wrong_files: list
    exchanges: list
    gateway_errors: list = field(default_factory=list)
    receipts: list = field(default_factory=list)
    side_runs_usd: float = 0

    @property
    def bill_usd(self):
        return sum(exchange.cost_usd for exchange in self.exchanges)

    def assert_done(self):
        # Errors come first, since a client may retry without a word and still finish.
        refusals = {
            f"{exchange.body.get('model')}: {exchange.refusal}"
            for exchange in self.exchanges
            if exchange.refusal
        }
        assert not refusals, f"vendors refused: {sorted(refusals)[:5]}"
        assert not self.gateway_errors, f"the gateway answered: {self.gateway_errors[:3]}"
        assert self.last_words == task.FINISHED, self.last_words
        assert not self.wrong_files, f"wrong files: {self.wrong_files}"

    def bodies(self, model):
        """As indented JSON in the order sent, with `model` for the client's name and all that varies masked."""
        uuids = {}

        def numbered(found):
            """So that ids which were equal must stay equal."""
            return f"<uuid {uuids.setdefault(found[0], len(uuids))}>"

        for exchange in self.exchanges:
            body = json.loads(exchange.raw)
            if "client_metadata" in body:
                body["client_metadata"] = dict(sorted(body["client_metadata"].items()))
            text = json.dumps(body, indent=1).replace(self.model, model)
            for name, pattern in _VARYING.items():
                text = re.sub(pattern, numbered if name == "uuid" else f"<{name}>", text)
            yield text


def run_task(client, url, model, vendors, folder, script):
    """In a new workspace, with the vendors' caches cold."""
    workspace = folder / f"run{uuid.uuid4().hex[:8]}" / "work"
    workspace.parent.mkdir()
    for vendor in vendors:
        vendor.reset(script)
    last_words = client.run(url, model, task.prepare(workspace), workspace)
    exchanges = [exchange for vendor in vendors for exchange in vendor.requests]
    return Run(model, last_words, task.wrong_files(workspace), exchanges)


@contextmanager
def gateway_in_process(args, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HINTGATE_KEY", KEY)
        patch.setenv("PROVIDER_KEY", PROVIDER_KEY)
        with in_process(args, folder) as gateway:
            gateway.folder = folder
            yield gateway


def run_through(gateway, kind, client, vendors, folder, script):
    """A run through a gateway, with what its ledger says of it."""
    ledger, since = sql.create_engine(f"sqlite:///{gateway.folder}/hintgate.db"), time.time()

    def column(name, table):
        query = sql.text(f"select {name} from {table} where kind = :kind and at >= :since order by at")
        with ledger.connect() as connection:
            return connection.scalars(query, {"kind": kind, "since": since}).all()

    with Relay(gateway.url) as relay:
        run = run_task(client, relay.url, f"auto/{kind}", vendors, folder, script)
    run.gateway_errors = relay.errors
    if run.last_words == task.FINISHED:
        with suppress(TimeoutError):  # A test that needs the receipts says how many are missing.
            eventually(lambda: len(column("id", "requests")) >= task.TURNS)
        run.receipts = [json.loads(receipt) for receipt in column("receipt", "requests")]
        run.side_runs_usd = sum(column("spent_usd", "side_runs"))
    ledger.dispose()
    return run


def first_difference(run, other, model):
    """None if the vendors were sent the same bodies. A full comparison of these would fill many screens."""
    if len(run.exchanges) != len(other.exchanges):
        return f"{len(run.exchanges)} requests against {len(other.exchanges)}"
    for turn, bodies in enumerate(zip(run.bodies(model), other.bodies(model), strict=True)):
        for number, (line, other_line) in enumerate(zip(*map(str.splitlines, bodies), strict=True)):
            if line != other_line:
                return f"turn {turn}, line {number}: {line.strip()[:300]} against {other_line.strip()[:300]}"
    return None
