"""k-nearest-neighbour graphs, their fusion, and clusterings measured on them."""
