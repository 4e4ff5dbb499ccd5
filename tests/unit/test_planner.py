from collections import Counter

import pytest
from msgspec.structs import replace

from serve_app.cascade.evidence import Evidence
from tests.support.world import Simulation, World

LONG = {"input_tokens": 20_000, "output_tokens": 1000, "rescues": 1}
WORLDS = {
    "hints always rescue": World(rescues=1),
    "hints never rescue": World(),
    "hints rescue only when long": World(rescues=1, needs_share=0.4),
    "cheap always fails": World(passes=0),
    "cheap always fails, and hints rescue": World(passes=0, rescues=1),
    "cheap nearly always passes": World(passes=0.95),
    "long and cached": World(**LONG, cached=0.95),
    "long and not cached": World(**LONG),
}
CHANGES = {
    "hints stop working": (World(rescues=1), World()),
    "hints start working": (World(), World(rescues=1)),
    "cheap breaks": (World(passes=0.9), World(passes=0)),
    "cheap recovers": (World(passes=0), World(passes=0.9)),
}
seeds = pytest.mark.parametrize("seed", range(3))


@seeds
@pytest.mark.parametrize("name", WORLDS)
async def test_after_500_requests_it_costs_within_5_percent_of_the_best_fixed_plan(name, seed):
    world, simulation = WORLDS[name], Simulation(seed)
    await simulation.serve(world, 500)
    assert await simulation.serve(world, 1000) <= 1.05 * world.best_fixed_usd()


@seeds
@pytest.mark.parametrize("name", CHANGES)
async def test_it_follows_a_change_within_500_requests(name, seed):
    (before, after), simulation = CHANGES[name], Simulation(seed)
    await simulation.serve(before, 1000)
    await simulation.serve(after, 500)
    assert await simulation.serve(after, 1000) <= 1.05 * after.best_fixed_usd()


async def test_where_several_hints_are_nearly_as_good_it_is_within_5_percent_on_average():
    world, costs = World(rescues=0.7), []
    for simulation in map(Simulation, range(10, 18)):
        await simulation.serve(world, 500)
        costs.append(await simulation.serve(world, 1000))
    assert sum(costs) / len(costs) <= 1.05 * world.best_fixed_usd()


async def first_stages(world, requests=600, simulation=None):
    simulation = simulation or Simulation(0)
    await simulation.serve(world, requests)
    return Counter(receipt.attempts[0].stage for receipt in simulation.receipts[-200:])


async def test_it_buys_hints_first_or_goes_strong_at_once_where_that_is_cheapest():
    assert (await first_stages(World(passes=0, rescues=1))).most_common(1)[0][0] == "hint"
    assert (await first_stages(World(passes=0))).most_common(1)[0][0] == "strong"


async def test_it_never_explores_a_hint_that_would_lose_even_if_it_always_worked():
    simulation = Simulation(0)
    await simulation.serve(World(input_tokens=40_000, output_tokens=400, rescues=1), 1000)
    assert not any(receipt.attempt("hint") for receipt in simulation.receipts)


async def test_without_learning_it_keeps_to_its_priors():
    assert await first_stages(World(passes=0), simulation=Simulation(0, learn=False)) == {"cheap": 200}


async def test_audits_rule_out_a_plan_until_they_are_old():
    simulation = Simulation(0, audit={"max_disagreement": 0.2})
    for _ in range(30):
        simulation.evidence.observe_audit("small", agreed=False, at=0)
    assert "cheap" not in await first_stages(World(passes=1), 50, simulation)
    simulation.evidence.at = 60 * 86400
    assert (await first_stages(World(passes=1), 300, simulation))["cheap"] > 150


async def test_outages_cancellations_caps_and_strong_failures_teach_no_rate():
    simulation = Simulation(0, hint={"enabled": False})
    await simulation.serve(World(passes=0), 1)
    [receipt] = simulation.receipts
    cheap, strong = receipt.attempts
    evidence = Evidence()
    evidence.observe(replace(receipt, outcome="cancelled"), 0)
    evidence.observe(replace(receipt, attempts=(replace(cheap, gate=None, error="timeout"), strong)), 0)
    evidence.observe(replace(receipt, attempts=(cheap, replace(strong, gate="schema"))), 0)
    evidence.observe(replace(receipt, outcome="degraded", attempts=(replace(cheap, gate="truncated"),)), 0)
    assert (evidence.rates, bool(simulation.evidence.rates)) == ({}, True)
