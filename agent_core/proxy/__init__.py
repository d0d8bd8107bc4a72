"""A local proxy that records, limits and stops other people's agents. docs/proxy.md is its manual."""
