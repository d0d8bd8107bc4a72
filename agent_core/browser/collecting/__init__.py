"""Reading many pages by one example, with no model."""
