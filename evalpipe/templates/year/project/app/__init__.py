"""The made-up application and its made-up judge."""
