"""Writing requests for each wire API, and sending them through the official SDKs."""
