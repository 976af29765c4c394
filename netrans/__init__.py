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
    from netrans.authoring.checking import Finding, check_rules
    from netrans.authoring.draft import draft_rule
    from netrans.authoring.listing import RuleInfo, RuleText, list_rules, show_rule
    from netrans.authoring.testing import RuleTest, test_rules
    from netrans.conversion import convert
    from netrans.model import Model, TensorInfo, load
    from netrans.options import ModelOptions
    from netrans.verification import Verification, verify

__all__ = [
    "Answers",
    "Blocker",
    "Coverage",
    "Explanation",
    "Finding",
    "Inspection",
    "Model",
    "ModelOptions",
    "NetransError",
    "Refusal",
    "RuleInfo",
    "RuleTest",
    "RuleText",
    "TensorInfo",
    "Verification",
    "check_rules",
    "convert",
    "draft_rule",
    "explain",
    "export_facts",
    "inspect",
    "list_rules",
    "load",
    "match",
    "query",
    "show_rule",
    "test_rules",
    "verify",
]

# Imported at first use, so that each command loads only what it needs.
_MODULES = {
    "analysis.explanation": ("Explanation", "explain"),
    "analysis.export": ("export_facts",),
    "analysis.inspection": ("Inspection", "inspect"),
    "analysis.matching": ("Coverage", "match"),
    "analysis.querying": ("Answers", "query"),
    "authoring.checking": ("Finding", "check_rules"),
    "authoring.draft": ("draft_rule",),
    "authoring.listing": ("RuleInfo", "RuleText", "list_rules", "show_rule"),
    "authoring.testing": ("RuleTest", "test_rules"),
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
