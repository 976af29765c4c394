"""Graphs and rules from text, for tests of the engine itself."""

from netrans import rulebook
from netrans.authoring.samples import build_sample
from netrans.datalog.parser import parse_file, parse_query
from netrans.datalog.syntax import Text
from netrans.graph.facts import Facts
from netrans.graph.match import find_matches
from netrans.tf.signatures import signature


def sample_of(text):
    """A graph written like a rule's example."""
    return build_sample(parse_query(Text("graph", text))[1])


def rules_of(text, **functions):
    return rulebook.from_statements("test", parse_file(Text("test.dl", text)), functions)


def matches_of(graph, *rulesets):
    return find_matches(Facts(graph, signature), rulesets, lambda rule: True)
