"""One runner for every outside call, and the transports under it."""
