"""Keeps the compiled shipped rules between runs, since parsing them costs more than converting.

A cache that is stale, corrupt or unwritable costs time and nothing else.
"""

import hashlib
import io
import os
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from netrans.atomic import write_file
from netrans.errors import NetransError

T = TypeVar("T")
_DATA_MODULES = ("netrans.datalog.syntax", "netrans.datalog.goals")
_DATA_CLASSES = {("netrans.datalog.program", "Program"), ("netrans.graph.rules", "CompiledRule")}


def cached(sources: Iterable[Path], compute: Callable[[], T]) -> T:
    """The result of `compute`, which depends on nothing but the content of `sources`."""
    fingerprint = hashlib.sha256(sys.version.encode())
    for source in sorted(sources):
        fingerprint.update(source.name.encode() + source.read_bytes())
    path = _location()
    with suppress(OSError, pickle.UnpicklingError):
        stored = path.read_bytes()
        seal, payload = stored[: fingerprint.digest_size], stored[fingerprint.digest_size :]
        if seal == _seal(fingerprint, payload):
            return _DataUnpickler(io.BytesIO(payload)).load()  # type: ignore[no-any-return]
    result = compute()
    payload = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    with suppress(NetransError):
        write_file(path, lambda file: file.write(_seal(fingerprint, payload) + payload))
    return result


def _location() -> Path:
    """One file per installation, so that an upgrade overwrites its predecessor's."""
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    installation = hashlib.sha256(os.fsencode(__file__ + sys.version)).hexdigest()[:16]
    return Path(folder, "netrans", f"rules-{installation}")


def _seal(fingerprint: Any, payload: bytes) -> bytes:
    return hashlib.sha256(fingerprint.digest() + payload).digest()


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name.isidentifier() and (module in _DATA_MODULES or (module, name) in _DATA_CLASSES):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} does not belong in the cache")
