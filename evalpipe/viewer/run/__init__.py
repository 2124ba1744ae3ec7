"""The part of this feature that reads and writes the store. The modules beside this package are its rules."""
