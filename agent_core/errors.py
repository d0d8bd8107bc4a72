class SetupError(Exception):
    """Bad usage or set-up, found before anything is spent. The message is one line that names the fix."""
