"""The process's Prometheus metrics. No label holds user data."""

from prometheus_client import Counter, Gauge, Histogram

TURNS = Counter("threadkeep_turns", "Replies that ended, by final status.", ["status"])
FIRST_TOKEN_SECONDS = Histogram(
    "threadkeep_first_token_seconds",
    "From a send to the first piece of its reply.",
    buckets=(0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 60),
)
TOKENS = Counter("threadkeep_tokens", "Tokens that providers handled.", ["purpose", "kind"])
FOLDS = Counter("threadkeep_folds", "Folds, by outcome.", ["outcome"])
RETRIES = Counter("threadkeep_provider_retries", "Provider calls that were tried again.", ["purpose"])
QUEUE_DEPTH = Gauge("threadkeep_queue_depth", "Replies that are queued, in the whole database.")
RUNNING_REPLIES = Gauge("threadkeep_running_replies", "Replies that this process is producing.")
REDIS_UP = Gauge("threadkeep_redis_up", "1 while this process is connected to Redis.")
OPEN_SOCKETS = Gauge("threadkeep_open_sockets", "WebSockets that this process holds.")
SCRUB_OWED = Gauge("threadkeep_scrub_owed", "1 while a long read keeps erased text in SQLite's log.")
