"""The answer as the user has changed it: by hints, by edits and by undoing either."""
