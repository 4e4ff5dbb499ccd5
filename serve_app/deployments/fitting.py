"""Fitting a rule in a Ray task, so that no Router holds scikit-learn or stalls while it works."""

import ray

from serve_app.core.standing import Example, Fit


def _fit(examples: list[Example], pool: list[str], max_loss: float) -> Fit:
    from serve_app.learning.rule_fitting import fit_rule

    return fit_rule(examples, pool, max_loss)


async def fit_in_a_task(examples: list[Example], pool: list[str], max_loss: float) -> Fit:
    # No CPU is reserved, since a full cluster must still fit; and the worker exits, to give its memory back.
    fit: Fit = await ray.remote(num_cpus=0, max_calls=1)(_fit).remote(examples, pool, max_loss)
    return fit
