"""Questions put to the ledger, for the dashboard and the command line alike."""
