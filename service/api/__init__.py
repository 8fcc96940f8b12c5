"""The HTTP calls, and what they share."""
