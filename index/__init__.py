"""Building and searching Faiss shards."""
