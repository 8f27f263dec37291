"""The queue of replies, and the history that each is built from."""
