"""evalpipe.yaml, checked and typed."""
