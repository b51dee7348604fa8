"""Many trainings at once: the architecture search, and the papers' experiments."""
