"""Arrays in, named results out. No files and no clock."""
