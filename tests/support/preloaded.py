"""What `forking` loads once for all its processes."""

import psycopg  # noqa: F401

import threadkeep.api.server
import threadkeep.cli.main  # noqa: F401
from threadkeep.text.lexicon import is_ordinary
from threadkeep.text.tokens import load_counter

load_counter("o200k_base")
is_ordinary("word")
