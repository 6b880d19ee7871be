"""The objective `validity`: a clustering's expected accuracy, from indices that need no labels."""
