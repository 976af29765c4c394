"""Convert TensorFlow models to ACU with Datalog rules. docs/python.md describes this API."""

import importlib
from typing import TYPE_CHECKING, Any

from netrans.errors import Blocker, NetransError, Refusal

if TYPE_CHECKING:
    from netrans.conversion import convert
    from netrans.model import Model, TensorInfo, load
    from netrans.options import ModelOptions
    from netrans.verification import Verification, verify

__all__ = [
    "Blocker",
    "Model",
    "ModelOptions",
    "NetransError",
    "Refusal",
    "TensorInfo",
    "Verification",
    "convert",
    "load",
    "verify",
]

# Imported at first use, so that each command loads only what it needs.
_MODULES = {
    "conversion": ("convert",),
    "model": ("Model", "TensorInfo", "load"),
    "options": ("ModelOptions",),
    "verification": ("Verification", "verify"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"netrans.{module}"), name)
        raise AttributeError(f"module 'netrans' has no attribute {name!r}")
