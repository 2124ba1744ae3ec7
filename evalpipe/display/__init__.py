"""An item and its outputs as people read them: on a page (`html`) or in a sheet's cells (`text`)."""
