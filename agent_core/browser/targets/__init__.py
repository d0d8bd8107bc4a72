"""Elements named by role, name and context: described as a run acts on them, and found again by a routine."""
