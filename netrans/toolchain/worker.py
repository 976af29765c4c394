"""A child process that takes one command a line, and the reason that it gives for a failure."""

import os
import re
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_REPLY = re.compile(rb"\nnetrans reply:(.*)\n")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_COMPLAINT = re.compile(r"(?m)^E (?:\[.*?\]|[\d:]+ )(.*)|^(?![WID] )(.*(?:\bfail|ASSERT).*)")
_POLL_SECONDS = 0.2


class Reply(NamedTuple):
    log: str
    failure: str
    """Empty for success."""
    timed_out: bool = False

    @property
    def reason(self) -> str:
        """The first complaint in the log, which says more than the last."""
        found = _COMPLAINT.search(self.log)
        return " ".join((found[1] or found[2] if found else self.failure).split())[:300]


class Worker:
    """Starts when it is first asked, and again after it has died.

    One that `forks` leads a process group, so that its children stop with it.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        cwd: Path,
        forks: bool = False,
    ) -> None:
        self._command, self._environment, self._cwd = command, environment, cwd
        self._forks = forks
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        self._process = self._process or subprocess.Popen(
            self._command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self._environment,
            cwd=self._cwd,
            start_new_session=self._forks,
        )
        return self._process

    def stop(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
                if self._forks:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        self._process = None

    def ask(self, command: str, folder: Path, timeout: float | None = None) -> Reply:
        process, said, began = self.start(), bytearray(), time.monotonic()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(f"{command} ".encode() + bytes(folder) + b"\n")
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while not (timeout and time.monotonic() - began > timeout):
                last_line = max(said.rfind(b"\n"), 0)
                ready = selector.select(_POLL_SECONDS)
                said += (chunk := process.stdout.read(2**16) if ready else b"")
                if reply := _REPLY.search(said, last_line):
                    return Reply(_text(said[: reply.start()]), _text(reply[1]))
                # Its own children may keep the pipe open, so silence is a reason to look too.
                if not chunk and (ready or process.poll() is not None):
                    status = process.wait()
                    self.stop()
                    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                    return Reply(_text(said), f"it crashed ({cause})")
        self.stop()
        return Reply(_text(said), f"it took over {timeout:.0f} s", timed_out=True)


def _text(output: bytes | bytearray) -> str:
    return _COLOUR.sub("", output.decode(errors="replace"))
