"""Classical clustering, the consensus of several clusterings, and its refinement."""
