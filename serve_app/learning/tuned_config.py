"""From pairs and a config to a tuned config and its weights, ready to serve."""

import asyncio
import copy
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from serve_app.cascade.policy import Policy, models_of, policy_of
from serve_app.config.serve_file import application_in, read_yaml, settings_in, weight_holders, with_weights
from serve_app.config.settings import DEFAULT_GATES, Settings, merged
from serve_app.learning.examples import Example, ExampleBuilder
from serve_app.learning.promise import Promise
from serve_app.learning.tune import Tuned, Tuner
from serve_app.providers.model import Model
from serve_app.providers.pairs import Pair

_DEFAULT_MAX_ANSWERS = 3


def _same_model(one: str, other: str) -> bool:
    return one.rpartition("/")[2].lower() == other.rpartition("/")[2].lower()


def _sample_sources(examples: list[Example]) -> list[str]:
    """Who gave each sample, for as many as most rows have."""
    sources: list[str] = []
    while names := [e.samples[len(sources)].model for e in examples if len(e.samples) > len(sources)]:
        if len(names) < len(examples) / 2:
            break
        sources.append(Counter(names).most_common(1)[0][0])
    return sources


def _model_for(source: str, recorded_cheap: str, settings: Settings, policy: Policy) -> Model | None:
    if _same_model(source, recorded_cheap):
        return policy.cheap
    named = (
        m for m in models_of(settings).values() if _same_model(source, m.settings.model) or source == m.name
    )
    return next(named, None)


def _kind_settings(
    policy: Policy, builder: ExampleBuilder, tuned: Tuned, sources: list[str]
) -> dict[str, Any]:
    chosen = tuned.chosen
    options = {name: dict(policy.settings.gates[name]) for name in builder.kept}
    if policy.settings.answer_schema is not None:
        options.get("schema", {}).pop("document", None)
    if builder.unwraps:
        options["schema"]["unwrap"] = True
    gates: list[Any] = [{name: False} for name in ("schema", "tool_args") if name not in options]
    gates += [{name: own} if own else name for name, own in options.items()]
    bucketer: dict[str, Any] = {
        "weights": tuned.bucketer and tuned.bucketer.model_dump(),
        "strong_above": None,
    }
    if chosen and chosen.risk:
        weights = chosen.risk.model_copy(update={"sampled_from": tuple(sources[: len(chosen.samplers)])})
        risk: dict[str, Any] = {"weights": weights.model_dump(), "threshold": chosen.threshold}
        if chosen.samplers:
            risk |= {"samples": len(chosen.samplers), "model": [model.name for model in chosen.samplers]}
        gates += [*chosen.added_gates, {"risk": risk | ({"field": builder.field} if builder.field else {})}]
    elif chosen:
        bucketer["strong_above"] = chosen.threshold
    # The promise was measured with no hints and no change of plan.
    fixed = {"gates": gates, "bucketer": bucketer, "learn": False, "hint": {"enabled": False}}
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
        before = {"gates": list(DEFAULT_GATES), "learn": True, "mode": "auto"} | kinds["default"]
        inherited = {name: before.get(name, {}) for name in changes}
        inherited = merged(
            {"bucketer": dict.fromkeys(changes["bucketer"]), "hint": {"enabled": True}}, inherited
        )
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
    builder = ExampleBuilder(policy, (max_answers or _DEFAULT_MAX_ANSWERS) - 1)
    examples = asyncio.run(builder.build(pairs_path, pairs))

    sources, samplers, stand_ins = _sample_sources(examples), [], []
    for source in sources:
        model = _model_for(source, examples[0].cheap_model, settings, policy)
        if model is None and max_answers is None:
            builder.notes.append(
                f"Samples from `{source}` were not used: no model in the config is that one."
            )
            break
        samplers.append(model or policy.cheap)
        stand_ins.append(model is None)
    labels = [e.grades for e in examples if e.grades and e.grades.labelled]
    strong_accuracy = 1 - sum(not grades.strong for grades in labels) / len(examples)
    promise = Promise.of(
        policy.settings, quality, strong_accuracy, has_labels=2 * len(labels) > len(examples)
    )
    tuned = Tuner(examples, promise).tune(samplers)
    used = len(tuned.chosen.samplers) if tuned.chosen else 0
    builder.notes += [
        f"Samples came from `{source}`, which the config lacks, so `{policy.cheap.name}` stands in. "
        "The figures hold only once the risk gate's `model` names the real one."
        for source, stands_in in zip(sources[:used], stand_ins, strict=False)
        if stands_in
    ]

    changes = _kind_settings(policy, builder, tuned, sources)
    _write(config, with_weights(application_in(config)["args"], config_path.parent), kind, changes, out)
    return {
        "verdict": tuned.verdict,
        **promise._asdict(),
        "rows": builder.rows,
        "labelled": len(labels),
        **tuned.figures,
        "mode": changes["mode"],
        "gates": [gate if isinstance(gate, str) else next(iter(gate)) for gate in changes["gates"]],
        "answers": 1 + used,
        "routes_on_prompt": changes["bucketer"]["strong_above"] is not None,
        "notes": builder.notes,
    }
