"""Uploads in, typed Arrow tables out. Only workers import these."""
