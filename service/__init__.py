"""The HTTP service: requests become jobs, which worker processes hand to `estimators`."""
