"""The child process that the vendor's tools run in."""

import os
import select
import sys

import pytest

from netrans.toolchain.worker import Worker

# Like the vendor's exporter, it leaves a child behind. The child holds a named pipe open.
FORKS = """
import os, signal, sys
command = sys.stdin.readline().split()[0]
pipe = open("pipe", "w")
if os.fork():
    print("\\nnetrans reply:", flush=True) if command == "reply" else os._exit(1)
signal.alarm(60)
signal.pause()
"""


@pytest.mark.parametrize(
    ("command", "failure"), [("reply", ""), ("die", "it crashed (exit status 1)")]
)
def test_no_child_outlives_a_worker(command, failure, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    worker = Worker([sys.executable, "-c", FORKS], os.environ, tmp_path, forks=True)
    assert worker.ask(command, tmp_path).failure == failure
    worker.stop()
    closed, _, _ = select.select([pipe], [], [], 20)
    os.close(pipe)
    assert closed
