"""A release gate for language-model features, judged on their own traffic."""
