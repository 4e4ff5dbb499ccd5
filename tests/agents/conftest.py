"""The vendors, each client's direct run, and one cluster for all the runs through the gateway."""

import functools
from contextlib import ExitStack

import pytest

from bench.gateway import serving, shipped_config
from tests.agents import cases, task
from tests.agents.runs import gateway_in_process, run_task, run_through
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
def local_gateway(vendors, tmp_path_factory):
    """For the stand-ins."""
    with gateway_in_process(cases.settings(vendors), tmp_path_factory.mktemp("gateway")) as gateway:
        yield gateway


@pytest.fixture(scope="package")
def cluster(vendors):
    """For the real clients."""
    config = shipped_config()
    application = config["applications"][0]
    application["args"] = cases.settings(vendors)
    for deployment in application["deployments"]:
        deployment["autoscaling_config"]["max_replicas"] = 1
    with serving(config, {"PROVIDER_KEY": PROVIDER_KEY}) as gateway:
        yield gateway


@pytest.fixture(scope="package")
def served(request, vendors, folder):
    """A client's run through a case's kind. Each set of spoiled turns is run once."""

    @functools.cache
    def run(client, case, spoiled=frozenset()):
        gateway = request.getfixturevalue("cluster" if client in cases.REAL_CLIENTS else "local_gateway")
        kind = cases.kind_name(client, case)
        return run_through(gateway, kind, client, vendors.values(), folder, task.coder(spoiled))

    return run
