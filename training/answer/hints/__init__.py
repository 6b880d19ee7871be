"""Makes the answer from a few labels, and picks the rows to label next."""
