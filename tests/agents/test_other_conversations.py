"""The stand-ins on other tasks, refusals, pauses and modes than those of the measured table."""

import json

import pytest
import sqlalchemy as sql
import yaml
from msgspec import convert

from bench.gateway import ROOT, eventually
from serve_app.core.rule import Rule
from serve_app.core.standing import Example, Showing
from tests.agents import cases, task
from tests.agents.runs import gateway_in_process, run_task, run_through

CLAUDE, CODEX = cases.STAND_INS.values()
both = pytest.mark.parametrize("client", [CLAUDE, CODEX], ids=lambda client: client.name)


class Trials:
    """Conversations of one new kind, each set against the same one sent direct."""

    def __init__(self, vendors, folder, patch):
        self._vendors, self._folder, self._patch = vendors, folder, patch

    def resize(self, files, functions=task.FUNCTIONS):
        sizes = zip(
            ("FILES", "STALE", "STEPS", "TURNS", "FUNCTIONS"), (*task.plan(files), functions), strict=True
        )
        for name, value in sizes:
            self._patch.setattr(task, name, value)

    def gateway(self, client, **kind):
        default = {"cheap": client.cheap, "strong": client.strong, "mode": "cascade"} | kind
        return gateway_in_process(
            cases.settings(self._vendors) | {"kinds": {"default": default}}, self._folder
        )

    def _paced(self, script, turn_s):
        def paced(prompt):
            for vendor in self._vendors.values():
                vendor.now_s = turn_s(len(prompt.results))
            return script(prompt)

        return paced

    def direct_usd(self, client, turn_s=lambda turn: 0):
        vendor, script = self._vendors[client.vendor], self._paced(task.coder(), turn_s)
        return run_task(client, vendor.url, client.strong, [vendor], self._folder, script).bill_usd

    def run(self, gateway, client, spoiled=(), turn_s=lambda turn: 0):
        script = self._paced(task.coder(spoiled), turn_s)
        run = run_through(gateway, "default", client, self._vendors.values(), self._folder, script)
        run.assert_done()
        return run

    def examples(self, count):
        ledger = sql.create_engine(f"sqlite:///{self._folder}/hintgate.db", poolclass=sql.NullPool)

        def counted():
            with ledger.connect() as connection:
                rows = connection.scalars(sql.text("select example from examples where number > 0")).all()
            return len(rows) >= count and [convert(json.loads(row), Example) for row in rows]

        return eventually(counted)


@pytest.fixture
def trials(vendors, tmp_path, monkeypatch):
    return Trials(vendors, tmp_path, monkeypatch)


def baseline_usd(run):
    return sum(receipt["baseline_usd"] for receipt in run.receipts)


@pytest.mark.agents
@both
@pytest.mark.parametrize(
    ("files", "functions"), [(6, (20, 40)), (20, (2, 6)), (14, (60, 90)), (40, (10, 30))]
)
@pytest.mark.parametrize(("refused", "most"), [(0.1, 0.75), (0.5, 1.05), (0.75, 1.05), (1, 1.05)])
def test_any_task_settles_within_its_bound(trials, client, files, functions, refused, most):
    trials.resize(files, functions)
    direct_usd, count = trials.direct_usd(client), max(4, 90 // task.TURNS)
    with trials.gateway(client) as gateway:
        runs = [trials.run(gateway, client, task.at_random(refused, 100 + seed)) for seed in range(count)]
    shares = [round(run.bill_usd / direct_usd, 2) for run in runs]
    worst = max(abs(baseline_usd(run) / direct_usd - 1) for run in runs)
    print(
        f"\n{client.name}, {task.TURNS} turns, {functions}, {refused} refused: {shares}; baseline ±{worst:.1%}"
    )
    assert sum(shares[-2:]) / 2 <= most
    assert worst < 0.1


def test_a_cheap_model_that_always_fails_is_given_up_and_the_loss_is_shown(trials):
    trials.resize(10)
    with trials.gateway(CODEX) as gateway:
        runs = (trials.run(gateway, CODEX, range(task.TURNS)) for _ in range(6))
        first = next(runs)
        # As the evidence fades, a conversation may still try it for a turn.
        settled = next(run for run in runs if len(run.exchanges) == task.TURNS)
    assert first.bill_usd > 1.02 * baseline_usd(first)
    assert {exchange.body["model"] for exchange in settled.exchanges} == {CODEX.strong}
    assert settled.bill_usd == pytest.approx(baseline_usd(settled))


@pytest.mark.agents
def test_cheap_first_is_given_up_where_the_strong_cache_expires_between_escalations(trials):
    def slowly(turn):
        return 120 * turn

    direct_usd, spoiled = trials.direct_usd(CLAUDE, slowly), task.evenly(0.2)
    with trials.gateway(CLAUDE) as gateway:
        runs = [trials.run(gateway, CLAUDE, spoiled, slowly) for _ in range(12)]
    shares = [round(run.bill_usd / direct_usd, 2) for run in runs]
    print(f"\ntwo minutes a turn, a fifth refused: {shares}")
    assert sum(shares[2:]) / len(shares[2:]) <= 1.05
    assert baseline_usd(runs[0]) == pytest.approx(direct_usd, rel=0.02)


def test_a_pause_that_empties_every_cache_is_part_of_the_baseline(trials):
    def with_a_pause(turn):
        return 3600 * (turn > 5)

    trials.resize(6)
    with trials.gateway(CLAUDE) as gateway:
        run = trials.run(gateway, CLAUDE, {3}, with_a_pause)
    assert baseline_usd(run) == pytest.approx(trials.direct_usd(CLAUDE, with_a_pause), rel=0.02)


@pytest.mark.parametrize("cheap", [CODEX.cheap, "groq"])
def test_the_baseline_follows_the_strong_vendors_cache_whoever_answers(trials, cheap):
    trials.resize(6)
    with trials.gateway(CLAUDE, cheap=cheap) as gateway:
        run = trials.run(gateway, CLAUDE)
    assert {receipt["served_by"] for receipt in run.receipts} == {cheap}
    assert baseline_usd(run) == pytest.approx(trials.direct_usd(CLAUDE), rel=0.1)


@pytest.mark.parametrize(
    ("client", "refused", "bill"),
    [
        (CLAUDE, 0.1, 0.6),
        *(pytest.param(*case, marks=pytest.mark.agents) for case in [(CODEX, 0, 0.2), (CODEX, 0.5, 0.87)]),
    ],
)
def test_shadows_forecast_the_bill_and_count_a_conversation_once(trials, client, refused, bill):
    """`bill` is what `mode: cascade` comes to."""
    with trials.gateway(client, mode="auto") as gateway:
        trials.run(gateway, client, task.evenly(refused))
        examples = trials.examples(task.TURNS)
    showing = sum((example.showing(Rule()) for example in examples), Showing())
    print(f"\n{client.name}, {refused} refused: forecast {1 - showing.share_saved:.3f}")
    assert 1 - showing.share_saved == pytest.approx(bill, abs=0.06)
    assert showing.loss.count - showing.loss.repeats == 1


@pytest.mark.agents
def test_auto_goes_live_on_conversations_and_audits_whole_ones_warm(trials):
    direct_usd = trials.direct_usd(CODEX)
    with trials.gateway(CODEX, mode="auto", max_loss=0.5, audit={"share": 0.3}) as gateway:
        runs = (trials.run(gateway, CODEX, task.evenly(0.1)) for _ in range(40))
        live = (run for run in runs if run.receipts[0]["served_by"] == CODEX.cheap)
        audited = next(run for run in live if len(run.exchanges) >= 2 * task.TURNS - 1)
    assert audited.bill_usd < 1.25 * direct_usd


@pytest.mark.parametrize(
    ("name", "client", "asked"),
    [
        (
            "claude-code",
            CLAUDE,
            {"claude-opus-7": "opus", "claude-sonnet-7": "sonnet", "claude-haiku-7": "haiku"},
        ),
        ("codex", CODEX, {"gpt-7-astra": "astra", "gpt-7-terra": "terra", "gpt-7-luna": "luna"}),
    ],
)
def test_a_starter_config_serves_each_family_with_its_own_model(
    trials, vendors, tmp_path, name, client, asked
):
    trials.resize(2)
    vendor = vendors[client.vendor]
    args = yaml.safe_load((ROOT / "configs" / f"{name}.yaml").read_text())["applications"][0]["args"]
    for model in args["models"].values():
        model |= {
            "base_url": f"{vendor.url}/v1",
            "api_key_env": "PROVIDER_KEY",
            "server": client.vendor.__name__.lower(),
        }
    for sent, served_by in asked.items():
        with gateway_in_process(args | {"ledger": None}, tmp_path) as gateway:
            run = run_task(client, gateway.url, sent, [vendor], tmp_path, task.coder())
        run.assert_done()
        assert run.exchanges[0].body["model"] == args["models"][served_by]["model"]
