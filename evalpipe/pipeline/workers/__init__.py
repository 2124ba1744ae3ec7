"""What a team adds to one machine: Celery workers, and the PostgreSQL and Redis that they share."""
