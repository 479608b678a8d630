"""Model trees: two-way splits with a short linear formula at each node."""
