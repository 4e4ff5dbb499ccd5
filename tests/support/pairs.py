"""Made-up pairs and a config for them."""

import json
from random import Random

import yaml


def write_config(folder, kinds=None, **models):
    prices = {"cheap": (0.2, 1.2), "strong": (2, 12), "other": (0.1, 0.4)}
    args = {
        "models": {
            name: {
                "api": "openai",
                "model": name,
                "base_url": "http://127.0.0.1:1",
                "price": {"input": read, "output": written},
            }
            | models.get(name, {})
            for name, (read, written) in prices.items()
        },
        "kinds": {"default": {"cheap": "cheap", "strong": "strong", "mode": "cascade"}} | (kinds or {}),
        "allow_anonymous": True,
        "ledger": {"url": f"sqlite:///{folder}/ledger.db"},
    }
    path = folder / "config.yaml"
    path.write_text(
        yaml.safe_dump(
            {"applications": [{"name": "hintgate", "import_path": "serve_app:build", "args": args}]}
        )
    )
    return path


def made_up_pair(number, random, wrong_share, others_wrong=0.05):
    """A sum. A wrong answer sometimes shows it, and a second model rarely makes the same mistake."""
    a, b, c = (random.randint(2, 500) for _ in range(3))
    total = a + b + c

    def answer(model, wrong_share):
        correct = random.random() >= wrong_share
        stated = total if correct else total + random.randint(1, 9)
        text = f"Adding {a}, {b} and {c}, the answer is {stated}."
        if not correct and random.random() < 0.4:
            text = f"{a} + {b} = {a + b}. The answer is {a + b}."
        return {"model": model, "text": text, "correct": correct}

    question = f"Order {number} has boxes of {a}, {b} and {c} nails. How many nails is that?"
    return {
        "id": f"sum-{number}",
        "messages": [{"role": "user", "content": question}],
        "cheap": answer("cheap", wrong_share) | {"samples": [answer("other", others_wrong)]},
        "strong": answer("strong", 0.01),
    }


def write_pairs(path, count, seed=0, wrong_share=0.25, others_wrong=0.05):
    random = Random(seed)
    path.write_text(
        "".join(json.dumps(made_up_pair(n, random, wrong_share, others_wrong)) + "\n" for n in range(count))
    )
    return path
