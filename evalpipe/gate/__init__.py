"""Evidence and policy in, a decision out."""
