"""The worker processes. The server imports `pool`, `process` and `tasks`; the rest runs in a worker."""
