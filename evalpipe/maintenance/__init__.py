"""Looking after the store: verifying it, erasing from it, querying it and tracing its lineage."""
