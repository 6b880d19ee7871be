"""What a sweep hands over: the saved model, and what describes each cluster."""
