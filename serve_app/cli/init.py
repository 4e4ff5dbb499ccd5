"""`hintgate init`: the starter configs."""

from pathlib import Path


def init() -> None:
    """Write the starter configs to ./configs, keeping any that exist."""
    package = Path(__file__).parent.parent
    in_wheel, in_checkout = package / "starter_configs", package.parent / "configs"
    Path("configs").mkdir(exist_ok=True)
    for source in sorted((in_wheel if in_wheel.exists() else in_checkout).glob("*.yaml")):
        target = Path("configs", source.name)
        print(f"{'kept' if target.exists() else 'wrote'} {target}")
        if not target.exists():
            target.write_bytes(source.read_bytes())
    print("Next: hintgate run configs/prod.yaml")
