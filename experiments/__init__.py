"""Many trainings at once: search, the papers' experiments, and their Dask workers."""
