"""Convert TensorFlow models to ACU with Datalog rules. docs/python.md describes this API."""

import importlib
from typing import TYPE_CHECKING, Any

from netrans.errors import Blocker, NetransError, Refusal

if TYPE_CHECKING:
    from netrans.analysis.explanation import Explanation, explain
    from netrans.analysis.export import export_facts
    from netrans.analysis.inspection import Inspection, inspect
    from netrans.analysis.matching import Coverage, match
    from netrans.analysis.querying import Answers, query
    from netrans.conversion import convert
    from netrans.model import Model, TensorInfo, load
    from netrans.options import ModelOptions
    from netrans.verification import Verification, verify

__all__ = [
    "Answers",
    "Blocker",
    "Coverage",
    "Explanation",
    "Inspection",
    "Model",
    "ModelOptions",
    "NetransError",
    "Refusal",
    "TensorInfo",
    "Verification",
    "convert",
    "explain",
    "export_facts",
    "inspect",
    "load",
    "match",
    "query",
    "verify",
]

# Imported at first use, so that each command loads only what it needs.
_MODULES = {
    "analysis.explanation": ("Explanation", "explain"),
    "analysis.export": ("export_facts",),
    "analysis.inspection": ("Inspection", "inspect"),
    "analysis.matching": ("Coverage", "match"),
    "analysis.querying": ("Answers", "query"),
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
