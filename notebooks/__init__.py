"""The tour and the executable reports."""
