"""The rubric, the judges, and the grounds for trusting them."""
