"""A run's life, shared by the agent and the proxy: its state, ledger, limits, controls and drift."""
