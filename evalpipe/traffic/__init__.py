"""Reading the users' logs and tables."""
