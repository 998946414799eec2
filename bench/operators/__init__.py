"""A one-node model for each operator, and what it costs."""
