"""The gate takes evidence and a policy, and returns a decision."""
