"""`hintgate force-strong`: the kill switch."""

from typing import Annotated

from typer import Argument, Option

from serve_app.core.errors import UserError


def force_strong(
    kinds: Annotated[
        list[str] | None, Argument(help="Kinds, or '*' for all. With none, it says which are forced.")
    ] = None,
    off: Annotated[bool, Option("--off", help="Give them back to the cascade.")] = False,
    address: Annotated[str, Option(help="Ray's dashboard.")] = "http://127.0.0.1:8265",
    rayservice: Annotated[str | None, Option(help="Edit this RayService with kubectl instead.")] = None,
    namespace: Annotated[str, Option(help="The RayService's namespace.")] = "hintgate",
) -> None:
    """The kill switch: send kinds straight to the strong model, with no restart."""
    from serve_app.cli.kill_switch import describe, flip_in_kubernetes
    from serve_app.deployments.kill_switch import flip_in_serve, forced_in_serve, turning

    if off and not kinds:
        raise UserError("--off: name the kinds to give back, or '*' for all")
    if rayservice:
        print(flip_in_kubernetes(rayservice, namespace, kinds or [], on=not off))
    else:
        print(
            describe(
                flip_in_serve(address, turning(kinds, on=not off)) if kinds else forced_in_serve(address)
            )
        )
