"""The server side of each wire API: what it refuses, and how it words a reply."""
