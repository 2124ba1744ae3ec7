"""The rubric, the judges, and the evidence for trusting them."""
