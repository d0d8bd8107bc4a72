"""The dashboard: the app, its screens and its widgets."""
