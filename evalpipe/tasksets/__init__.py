"""From traffic to a frozen, weighted set of items."""
