"""What is stored of the data, so that a report can show the clusters without it."""
