"""One module for each screen and dialog of the dashboard."""
