"""The Ray session, its nodes, and what each trial gets of them."""
