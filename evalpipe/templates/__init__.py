"""Starting projects, copied into a user's folder."""
