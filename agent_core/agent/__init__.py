"""Doing runs: the loop of one agent, and the runner that holds several."""
