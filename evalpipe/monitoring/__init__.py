"""After the gate: shadow traffic, online outcomes, drift and gaming. Evidence in, findings out."""
