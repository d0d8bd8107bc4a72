"""All that a person or a client talks to."""
