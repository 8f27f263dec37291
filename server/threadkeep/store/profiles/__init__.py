"""People's profiles. Each is a hidden conversation, whose messages are what the person said of themselves."""
