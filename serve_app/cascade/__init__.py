"""The method itself, free of Ray and HTTP. Start at `flow.py`."""
