"""`hintgate force-strong`: the kill switch."""

from typing import Annotated

from typer import Argument, Option


def force_strong(
    kinds: Annotated[list[str], Argument(help="Kinds, or '*' for all.")],
    off: Annotated[bool, Option("--off", help="Give them back to the cascade.")] = False,
    address: Annotated[str, Option(help="Ray's dashboard.")] = "http://127.0.0.1:8265",
    rayservice: Annotated[str | None, Option(help="Edit this RayService with kubectl instead.")] = None,
    namespace: Annotated[str, Option(help="The RayService's namespace.")] = "hintgate",
) -> None:
    """The kill switch: send kinds straight to the strong model, with no restart."""
    from serve_app.cli.kill_switch import describe, flip_in_kubernetes, flip_in_serve, turning

    if rayservice:
        print(flip_in_kubernetes(rayservice, namespace, kinds, on=not off))
    else:
        print(describe(flip_in_serve(address, turning(kinds, on=not off))))
