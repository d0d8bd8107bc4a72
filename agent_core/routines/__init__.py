"""Routines: the steps of a finished run, as a file that can be done again with no model."""
