"""The wire APIs: writing requests, sending them through the official SDKs, and reading both sides."""
