"""The vendor's ruler databases, as rules. docs/rulers.md describes them."""

from netrans.rulers.compiled import may_match, ruleset_of
from netrans.rulers.database import read_database
from netrans.rulers.embedded import functions_of
from netrans.rulers.listing import imported

__all__ = ["functions_of", "imported", "may_match", "read_database", "ruleset_of"]
