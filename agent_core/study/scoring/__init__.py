"""Scoring a text against the user's reference, by matching and with no model."""
