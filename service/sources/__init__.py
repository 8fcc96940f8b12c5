"""Where a `url` may lead: the web, one folder and one bucket. A URL may hold a secret, so no message repeats it."""
