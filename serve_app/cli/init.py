"""`hintgate init`: the starter configs, or one converted from LiteLLM's."""

from pathlib import Path
from typing import Annotated

from typer import Option

from serve_app.core.errors import UserError

_CONVERTED = Path("configs/from-litellm.yaml")


def init(
    from_litellm: Annotated[Path | None, Option(metavar="FILE", help="Convert this LiteLLM config.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help=f"Write that here, not to {_CONVERTED}.")] = None,
) -> None:
    """Write the starter configs to ./configs, or convert LiteLLM's. No file is overwritten."""
    package = Path(__file__).parent.parent
    in_wheel, in_checkout = package / "starter_configs", package.parent / "configs"
    starters = in_wheel if in_wheel.exists() else in_checkout
    if from_litellm:
        from serve_app.cli.litellm.writing import convert

        convert(from_litellm, starters / "prod.yaml", out or _CONVERTED)
        return
    if out:
        raise UserError("--out goes with --from-litellm")
    Path("configs").mkdir(exist_ok=True)
    for source in sorted(starters.glob("*.yaml")):
        target = Path("configs", source.name)
        print(f"{'kept' if target.exists() else 'wrote'} {target}")
        if not target.exists():
            target.write_bytes(source.read_bytes())
    print("Next: hintgate run configs/prod.yaml")
    print("For a coding agent, run configs/claude-code.yaml or configs/codex.yaml: see docs/agents.md")
