"""What is remembered: summaries, citations, recall and documents."""
