"""People's labels: the tables that hold them, and how far the raters agree."""
