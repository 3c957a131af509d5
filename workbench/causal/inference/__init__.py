"""From posteriors to edges, networks, predictions and next experiments."""
