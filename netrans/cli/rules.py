"""netrans rules"""

from pathlib import Path

import click

from netrans.authoring.catalog import Catalog
from netrans.authoring.testing import Tester
from netrans.cli.options import PATH, rule_options
from netrans.options import ModelOptions


@click.group("rules")
def command() -> None:
    """List, show, check, test and draft rules."""


@command.command("test")
@click.argument("file", type=PATH, required=False)
@click.option("--only", multiple=True, metavar="GLOB", help="Just these rules, or rule files.")
@click.option("--seed", type=click.IntRange(0), default=0, help="For other random values.")
@click.option("--tensorflow", is_flag=True, help="Compare with TensorFlow itself.")
@rule_options
def test(
    file: Path | None, only: tuple[str, ...], seed: int, tensorflow: bool, options: ModelOptions
) -> None:
    """Convert small graphs with each rule, and compare the numbers."""
    catalog = Catalog(file, options)
    tester = Tester(catalog, seed, tensorflow)
    results = []
    for entry in catalog.subjects(only):
        results.append(result := tester.test(entry))
        for failure in result.failures:
            click.echo(f"FAIL {result.rule}: {failure}")
    failed = sum(bool(result.failures) for result in results)
    click.echo(f"{len(results)} rules, {sum(x.graphs for x in results)} graphs, {failed} failed")
    if failed:
        raise click.exceptions.Exit(1)
