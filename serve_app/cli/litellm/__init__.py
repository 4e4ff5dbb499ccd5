"""Turning a LiteLLM proxy's config into the gateway's settings."""
