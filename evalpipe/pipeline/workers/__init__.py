"""The Celery workers, and how a command sends runs to them and waits."""
