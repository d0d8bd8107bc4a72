"""A run or a study, in a form that other programs and other people can read."""
