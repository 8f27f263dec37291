"""Runs `threadkeep` in a real process that is forked from one which has done the imports already.

A cold start takes seconds, and the tests make nearly a hundred. Benchmarks start cold.
"""

import multiprocessing
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


class ForkedCommand:
    """As much of `subprocess.Popen` as the tests use. The streams are paths."""

    def __init__(self, arguments, environment, stdin, stdout, stderr):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, environment, stdin, stdout, stderr))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds):
        self._process.join(seconds)
        if self.poll() is None:
            self._process.kill()
            raise TimeoutError("the command did not end")
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def _run(arguments, environment, stdin, stdout, stderr):
    from threadkeep.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate((stdout, stderr), 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), number)
    sys.argv = ["threadkeep", *arguments]
    with open(stdin) as sys.stdin:  # noqa: PTH123
        main()
