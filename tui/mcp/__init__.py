"""The record, for other agents to read over the Model Context Protocol."""
