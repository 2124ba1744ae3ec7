"""The only Dagster code. It wires the steps and decides nothing."""
