"""The laws bench: discover an equation by measurement."""
