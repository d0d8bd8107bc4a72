"""Working out what a record means."""
