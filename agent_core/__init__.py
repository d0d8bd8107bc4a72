"""Doing runs, and working out what they mean. Only `agent_core.api` is public."""
