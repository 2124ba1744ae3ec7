"""What a command or a call from Python does: launch a run if anything is missing, and give what `--json` prints.

`pipeline.runs` is imported where it is needed, so that an answer from the store alone never loads Dagster.
"""
