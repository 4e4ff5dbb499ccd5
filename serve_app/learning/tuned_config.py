"""From pairs and a config to a tuned config and its weights, ready to serve."""

import asyncio
import copy
import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from statistics import mean
from typing import Any

import msgspec
import yaml

from serve_app.cascade.policy import Policy, models_of, policy_of
from serve_app.config.fields import merged
from serve_app.config.kinds import DEFAULT_GATES, MOST_CHEAP_ANSWERS, USUAL_MAX_LOSS, HintSettings
from serve_app.config.serve_file import application_in, read_yaml, settings_in, weight_holders, with_weights
from serve_app.core.rule import model_in, seats_of
from serve_app.learning.examples import Row, RowReader
from serve_app.learning.promise import Promise
from serve_app.learning.seating import Seating
from serve_app.learning.tune import Tuned, Tuner
from serve_app.providers.pairs import Pair, read_pairs

_DEFAULT_MAX_ANSWERS = 3
_UNTUNED = {
    "gates": list(DEFAULT_GATES),
    "learn": True,
    "mode": "auto",
    "risk": None,
    "max_loss": USUAL_MAX_LOSS,
}


def _hint_settings(tuned: Tuned, rows: list[Row]) -> dict[str, Any]:
    """A kind that does not learn must be told what a hint is a share of, and how often it rescues."""
    if tuned.rescue_rate is None:
        return {"enabled": False}
    tokens = round(mean(row.answer_tokens for row in rows if row.example.could_take_a_hint))
    return {"enabled": True, "rescue_prior": round(tuned.rescue_rate, 3), "expected_output_tokens": tokens}


def _kind_settings(
    policy: Policy, reader: RowReader, tuned: Tuned, rows: list[Row], first: str
) -> dict[str, Any]:
    options = {name: dict(policy.settings.gates[name]) for name in reader.kept}
    if policy.settings.answer_schema is not None:
        options.get("schema", {}).pop("document", None)
    if reader.unwraps:
        options["schema"]["unwrap"] = True
    gates: list[Any] = [{name: False} for name in ("schema", "tool_args") if name not in options]
    gates += [{name: own} if own else name for name, own in options.items()]
    # The promise was measured with no change of plan.
    fixed: dict[str, Any] = {
        "gates": gates + tuned.added_gates,
        "bucketer": {
            "weights": tuned.bucketer and tuned.bucketer.model_dump(),
            "strong_above": tuned.strong_above,
        },
        "risk": None,
        "learn": False,
        "hint": _hint_settings(tuned, rows),
    }
    pool = list(map(model_in, tuned.rule.order(()))) or [first]
    fixed["cheap"] = pool if len(pool) > 1 else pool[0]
    if tuned.rule.steps:
        weights = {"format": 2, "steps": msgspec.to_builtins(tuned.rule.steps)}
        fixed["risk"] = {"weights": weights} | ({"field": reader.field} if reader.field else {})
    if policy.settings.audit_share:
        fixed["audit"] = {"share": policy.settings.audit_share}
    stays_in_shadow = policy.settings.mode == "shadow"
    return fixed | {
        "mode": "shadow" if stays_in_shadow else "cascade" if tuned.verdict == "promised" else "strong"
    }


def _write(config: Any, args: dict[str, Any], kind: str, changes: dict[str, Any], out: Path) -> None:
    kinds = args["kinds"]
    if kind == "default":
        # Other kinds must not inherit a policy that was fitted to different traffic.
        before = _UNTUNED | kinds["default"]
        inherited = {name: before.get(name, {}) for name in changes}
        hint = HintSettings().model_dump(include=set(changes["hint"]))
        inherited = merged({"bucketer": dict.fromkeys(changes["bucketer"]), "hint": hint}, inherited)
        if "audit" in changes:
            inherited["audit"] = {"share": 0} | inherited["audit"]
        kinds |= {
            name: copy.deepcopy(merged(inherited, own or {})) for name, own in kinds.items() if name != kind
        }
    kinds[kind] = merged(kinds[kind] or {}, changes)

    out.mkdir(parents=True, exist_ok=True)
    for name, part, holder in weight_holders(args):
        data = json.dumps(holder["weights"], separators=(",", ":")).encode()
        # Named by content, so that new weights change the config and Serve rolls them out.
        holder["weights"] = (
            f"{re.sub(r'[^A-Za-z0-9_]', '_', name)}-{part}-{hashlib.sha256(data).hexdigest()[:8]}.json"
        )
        (out / holder["weights"]).write_bytes(data)
    application_in(config)["args"] = args | {"policy_dir": str(out.absolute())}
    (out / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def _promise(policy: Policy, rows: list[Row], quality: float | None) -> tuple[Promise, int]:
    """With the number of rows that have labels."""
    labels = [row.grades for row in rows if row.grades and row.grades.labelled]
    strong_accuracy = 1 - sum(not grades.strong for grades in labels) / len(rows)
    has_labels = 2 * len(labels) > len(rows)
    return Promise.of(policy.settings, quality, strong_accuracy, has_labels=has_labels), len(labels)


def _of_strangers(strangers: list[str], stand_ins: list[str], order: list[str]) -> Iterator[str]:
    for stranger, seat in zip_longest(strangers, stand_ins):
        if seat is None:
            yield f"Samples from `{stranger}` were not used: no model in the config is that one."
        elif seat in order:
            yield (
                f"Samples came from `{stranger}`, which the config lacks, so `{model_in(seat)}` stands in. "
                "The figures hold only once you add the real one under `models`, and tune again."
            )


def tune_config(
    config_path: Path,
    kind: str,
    pairs_path: Path,
    pairs: Iterable[tuple[int, Pair]],
    out: Path,
    *,
    quality: float | None,
    max_answers: int | None,
) -> dict[str, Any]:
    """Writes `out/config.yaml`, and returns what was found."""
    config = read_yaml(config_path)
    settings = settings_in(config, config_path.parent)
    policy = policy_of(settings, kind)
    seating, models = Seating(settings), models_of(settings)
    offer = seating.offer(read_pairs(pairs_path), policy.settings.pool, policy.strong.name)
    # Samples from a model that the config lacks can only be passed off as the cheap model's, asked again.
    stand_ins = [policy.cheap.name] * len(offer.strangers) if max_answers else []
    seats = seats_of([*offer.models, *stand_ins][:MOST_CHEAP_ANSWERS])
    reader = RowReader(policy, {seat: models[model_in(seat)] for seat in seats}, seating)
    rows = asyncio.run(reader.read(pairs_path, pairs))
    promise, labelled = _promise(policy, rows, quality)
    most_answers = max_answers or max(_DEFAULT_MAX_ANSWERS, len(policy.pool))
    recorded = [seat for seat in seats if any(seat in row.example.opinions for row in rows)]
    reader.notes += [
        f"`{seat}` was left out: the pairs have no answers of it." for seat in seats if seat not in recorded
    ]
    tuned = Tuner(rows, recorded, promise, most_answers).tune(list(reader.optional))

    order, steps = tuned.rule.order(()), tuned.rule.steps
    reader.notes += _of_strangers(offer.strangers, seats[len(offer.models) :], order)
    changes = _kind_settings(policy, reader, tuned, rows, recorded[0])
    if promise.max_loss > policy.settings.max_loss:  # Or its audits would undo what was asked for.
        changes["max_loss"] = min(math.ceil(promise.max_loss * 1000), 999) / 1000
        reader.notes.append(f"The kind's `max_loss` is now {changes['max_loss']}, which that quality allows.")
    _write(config, with_weights(application_in(config)["args"], config_path.parent), kind, changes, out)
    return {
        "verdict": tuned.verdict,
        **promise._asdict(),
        "rows": len(rows),
        "labelled": labelled,
        **tuned.figures,
        "mode": changes["mode"],
        "gates": [gate if isinstance(gate, str) else next(iter(gate)) for gate in changes["gates"]]
        + ["risk"] * bool(order),
        "answers": len(order) or 1,
        "steps": [{"model": model_in(s.seat), "threshold": s.threshold} for s in steps[: len(order)]],
        "hint": (hint := tuned.rule.hint)
        and msgspec.to_builtins(hint) | {"threshold": steps[-1].threshold, "rescue_rate": tuned.rescue_rate},
        "routes_on_prompt": changes["bucketer"]["strong_above"] is not None,
        "notes": reader.notes,
    }
