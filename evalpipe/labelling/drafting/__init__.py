"""The rules by which people's notes become a draft of a rubric. `run/rubric_draft.py` makes the calls."""
