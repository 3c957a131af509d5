"""Statistics that several benches share."""
