"""Keys that are made while the gateway runs. The ledger holds their digests and every change to them."""
