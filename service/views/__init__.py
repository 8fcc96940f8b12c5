"""A stored table, shown to its owner. Only workers import these."""
