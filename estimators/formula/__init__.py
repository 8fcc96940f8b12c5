"""R-style formulas. Their text is parsed here and interpreted over a fixed list of functions; Python never sees it."""
