"""The agent's browser: actions in, page text and screenshots out."""
