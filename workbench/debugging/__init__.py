"""The debugging bench: ranked, testable root causes."""
