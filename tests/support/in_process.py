"""The gateway's HTTP side and all four stages in one thread, for tests that need the wire and not Ray."""

import asyncio
import secrets
import threading
from contextlib import contextmanager
from functools import partial
from unittest.mock import Mock

import uvicorn
from opentelemetry.sdk.trace import TracerProvider

from bench.gateway import eventually, free_port
from serve_app.api.dashboard import Cluster
from serve_app.api.gateway import Gateway
from serve_app.cascade.policy import models_of
from serve_app.cascade.stages import LocalBucketer, LocalGates, Stages
from serve_app.config.serve_file import forced_kinds, parse_settings
from serve_app.deployments.kill_switch import turning
from serve_app.learning.rule_fitting import fit_rule
from serve_app.providers.client import ModelClient
from serve_app.telemetry.metrics import Metrics
from tests.support.client import Client

SESSION_KEY = secrets.token_bytes(32)
"""Gateways in one process stand for the Routers of one cluster."""


async def _serve(settings, server):
    endpoints = [endpoint for model in models_of(settings).values() for endpoint in model.endpoints]
    clients = {(each.name, each.endpoint): ModelClient(each) for each in endpoints}

    async def models(call, on_progress, on_sent):
        on_sent()
        return await clients[call.model, call.endpoint].call(call, on_progress)

    await (gates := LocalGates(settings.kinds)).start()
    stages = Stages(LocalBucketer(settings.kinds), models, gates, models)
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("hintgate")
    gateway = Gateway(
        settings, stages, tracer, Metrics(Mock(), Mock(), Mock()), partial(asyncio.to_thread, fit_rule)
    )
    await gateway.start()

    async def flip_switch(kinds, on):
        forced = turning(kinds, on=on)(set(gateway.routes.switched_off), set(settings.kinds))
        gateway.routes.switched_off = forced_kinds({"force_strong": list(forced)}, settings)

    server.config.app = gateway.app(Cluster(SESSION_KEY, flip_switch))
    await server.serve()
    await gateway.close()
    for client in clients.values():
        await client.provider.close()


@contextmanager
def in_process(args, folder):
    """A `Client` of a gateway with these `args`. Keys are read from this process's environment."""
    ledger = args.get("ledger") or {"url": f"sqlite:///{folder}/hintgate.db"}
    settings = parse_settings(args | {"ledger": {"spool_dir": f"{folder}/hintgate.spool"} | ledger})
    server = uvicorn.Server(uvicorn.Config(None, port=free_port(), lifespan="off", log_level="warning"))
    thread = threading.Thread(target=asyncio.run, args=[_serve(settings, server)], daemon=True)
    thread.start()
    eventually(lambda: server.started or not thread.is_alive())
    client = Client(f"http://127.0.0.1:{server.config.port}")
    client.settings = settings
    try:
        yield client
    finally:
        client.http.close()
        server.should_exit = True
        thread.join()
