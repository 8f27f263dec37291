"""The text index and the embeddings."""
