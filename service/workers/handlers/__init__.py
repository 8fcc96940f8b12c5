"""What a worker does for each kind of task. Each module registers its functions with `workspace.handle`."""
