"""The command line: parse, launch, print."""
