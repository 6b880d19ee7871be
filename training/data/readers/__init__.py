"""Opens files, folders, URIs and Python objects as a Source."""
