"""The tables bench: from a table to refereed hypotheses."""
