"""The labelling page, and the server that it talks to."""
