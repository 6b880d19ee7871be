"""The Parquet tables, and the rankings and summaries that are read from them."""
