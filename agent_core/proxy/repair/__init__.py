"""Repairing the caching of someone else's requests, and estimating what that saves."""
