"""Statistics that take arrays and return named results. They read no file and no clock."""
