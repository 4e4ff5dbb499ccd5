"""Shipping the spools that dead Routers left on other nodes, where no living Router can see them."""

import time

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from serve_app.config.settings import LedgerSettings
from serve_app.core.errors import UserError, log
from serve_app.ledger.location import locate
from serve_app.ledger.shipper import flushed

_TRIES = 120
_RETRY_S = 5


def sweep_other_nodes(settings: LedgerSettings) -> None:
    """Start a task on each other node that ships its spool. A task ends with its node."""
    here = ray.get_runtime_context().get_node_id()
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        if node["Alive"] and node["NodeID"] != here:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            ray.remote(sweep).options(num_cpus=0, scheduling_strategy=there).remote(settings)


def sweep(settings: LedgerSettings) -> None:
    """Ship this node's spool. After ten minutes with no database, leave it for the next Router's sweep."""
    spool_dir = locate(settings).spool_dir
    for _ in range(_TRIES):
        if not any(spool_dir.glob("*")):
            return
        try:
            with flushed(settings):
                return
        except UserError:
            time.sleep(_RETRY_S)
    log.error("The ledger cannot be reached. Records stay in %s until a Router next starts.", spool_dir)
