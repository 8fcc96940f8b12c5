"""Monte Carlo studies: `design` and `results` are the schemas, and `study` runs one."""
