"""A sweep's files in a folder or a bucket, its manifest and its lease."""
