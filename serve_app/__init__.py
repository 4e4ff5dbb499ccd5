"""hintgate as a Ray Serve application: `import_path: serve_app:build`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray.serve import Application


def build(args: dict[str, Any]) -> "Application":
    # Imported here so that the command line starts without Ray.
    from serve_app.deployments.graph import build_graph

    return build_graph(args)
