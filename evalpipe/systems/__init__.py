"""What a system is, and running one on items."""
