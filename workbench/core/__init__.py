"""What every bench shares: the hypothesis, the ledger, the check of proposals and the loop."""
