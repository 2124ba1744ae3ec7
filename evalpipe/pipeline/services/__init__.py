"""What a team shares through PostgreSQL and Redis: locks, the queue of runs, and what a run sends back."""
