"""Reading a downloaded file as a page."""
