"""A study for people to read: its plan, and its report in each format."""
