"""Writers for each format, and the bundle that holds them."""
