"""Marrow & Quill, an invented bookshop for agents to browse."""
