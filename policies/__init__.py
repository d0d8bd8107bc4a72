"""What the model is shown, and what a cache will make of it. Pure: no I/O, no clock, no SDK."""
