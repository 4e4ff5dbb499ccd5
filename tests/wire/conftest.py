"""The served tests' config on the in-process gateway, for what the wire shows without Ray."""

import pytest

from bench.gateway import KEY
from tests.served.conftest import main_args
from tests.support.in_process import in_process
from tests.support.provider import PROVIDER_KEY


@pytest.fixture(scope="package", autouse=True)
def _keys():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HINTGATE_KEY", KEY)
        patch.setenv("PROVIDER_KEY", PROVIDER_KEY)
        patch.setenv("ROTATING_KEYS", "old-key, new-key")
        yield


@pytest.fixture(scope="package")
def gateway(provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wire")
    with in_process(main_args(provider), folder) as client:
        client.folder = folder
        yield client


@pytest.fixture(scope="package")
def ask(gateway):
    return gateway
