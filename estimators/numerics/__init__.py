"""Compiled special functions, written without branches so that a loop over rows is vectorised."""
