"""The threads bench: recurring themes in a person's messages."""
