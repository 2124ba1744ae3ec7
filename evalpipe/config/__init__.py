"""Loads evalpipe.yaml into checked, typed sections."""
