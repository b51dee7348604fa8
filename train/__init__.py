"""Front ends, networks, losses, recipes and the trainer."""
