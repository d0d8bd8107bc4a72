"""Finding the same fields, and the same list, on pages that are alike. Nothing here opens a page."""
