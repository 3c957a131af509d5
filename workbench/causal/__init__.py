"""The causal bench: uncover a graph by intervening."""
