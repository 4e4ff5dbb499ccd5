"""The vendors, each client's direct run, and one cluster for all the runs through the gateway."""

import functools
import json
import time
from contextlib import ExitStack, suppress

import pytest
import sqlalchemy as sql

from bench.gateway import eventually, serving, shipped_config
from tests.agents import cases, task
from tests.agents.relay import Relay
from tests.agents.runs import run_task
from tests.support.provider import PROVIDER_KEY
from tests.support.vendors import Anthropic, DeepSeek, Gemini, Groq, OpenAI, Vllm


@pytest.fixture(
    params=[
        *(pytest.param(client, marks=pytest.mark.agents) for client in cases.REAL_CLIENTS),
        *cases.STAND_INS.values(),
    ],
    ids=lambda client: client.name,
)
def client(request):
    return request.param


@pytest.fixture(scope="package")
def vendors():
    with ExitStack() as stack:
        makers = Anthropic, OpenAI, Gemini, DeepSeek, Groq, Vllm
        yield {make: stack.enter_context(make(prices=cases.PRICES)) for make in makers}


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("agents")


@pytest.fixture(scope="package")
def direct(vendors, folder):
    """A client's run with no gateway. Each `number` is run once."""

    @functools.cache
    def run(client, number=1):
        vendor = vendors[client.vendor]
        return run_task(client, vendor.url, client.strong, [vendor], folder, task.coder())

    return run


@pytest.fixture(scope="package")
def gateway(vendors):
    config = shipped_config()
    application = config["applications"][0]
    application["args"] = cases.settings(vendors)
    for deployment in application["deployments"]:
        deployment["autoscaling_config"]["max_replicas"] = 1
    with serving(config, {"PROVIDER_KEY": PROVIDER_KEY}) as gateway:
        yield gateway


@pytest.fixture(scope="package")
def served(gateway, vendors, folder):
    """A client's run through a case's kind. Each set of spoiled turns is run once."""
    ledger = sql.create_engine(f"sqlite:///{gateway.folder}/hintgate.db")

    def column(name, table, kind, since):
        query = sql.text(f"select {name} from {table} where kind = :kind and at >= :since order by at")
        with ledger.connect() as connection:
            return connection.scalars(query, {"kind": kind, "since": since}).all()

    @functools.cache
    def run(client, case, spoiled=frozenset()):
        kind, since = cases.kind_name(client, case), time.time()
        with Relay(gateway.url) as relay:
            run = run_task(client, relay.url, f"auto/{kind}", vendors.values(), folder, task.coder(spoiled))
        run.gateway_errors = relay.errors
        if run.last_words == task.FINISHED:
            with suppress(TimeoutError):  # A test that needs the receipts says how many are missing.
                eventually(lambda: len(column("id", "requests", kind, since)) >= task.TURNS)
            run.receipts = [json.loads(receipt) for receipt in column("receipt", "requests", kind, since)]
            run.side_runs_usd = sum(column("spent_usd", "side_runs", kind, since))
        return run

    yield run
    ledger.dispose()
