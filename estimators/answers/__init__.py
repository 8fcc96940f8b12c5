"""What is asked of a finished fit. `requests` and `results` are the schemas; each other module has one answer."""
