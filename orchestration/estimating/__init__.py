"""What a sweep will cost, from a few timed steps."""
