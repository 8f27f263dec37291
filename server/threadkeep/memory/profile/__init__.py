"""What lasts about a person, across their conversations."""
