"""Kubernetes manifests, and the generator of their Serve config."""
