"""Takes the gradients of several trials in one pass, with their weights stacked."""
