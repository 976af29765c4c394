"""netrans convert"""

import re
from pathlib import Path

import click

import netrans
from netrans.cli.options import PATH, model_options
from netrans.errors import NetransError
from netrans.options import ModelOptions


@click.command("convert")
@model_options
@click.option("-o", "prefix", type=PATH, metavar="PREFIX", help="[default: the model's name, here]")
@click.option(
    "-O",
    "level",
    type=click.IntRange(0, 2),
    default=1,
    metavar="0|1|2",
    help="0: no optimization. 1, the default: exact rewrites. 2: also merge sibling layers.",
)
@click.option("--mean", multiple=True, metavar="R,G,B", help="For the input meta; once per input.")
@click.option("--scale", multiple=True, metavar="R,G,B", help="Likewise: (x - mean) * scale.")
def command(
    model: Path,
    options: ModelOptions,
    prefix: Path | None,
    level: int,
    mean: tuple[str, ...],
    scale: tuple[str, ...],
) -> None:
    """Convert a model to PREFIX.json and PREFIX.data.

    \b
    Example:
      netrans convert model.pb --input 'x:0[1,224,224,3]' --output logits -o out/model
    """
    means, scales = [_numbers("--mean", x) for x in mean], [_numbers("--scale", x) for x in scale]
    converted = netrans.convert(model, optimize=level, **options)
    paths = converted.save(_prefix(model, prefix), mean=means, scale=scales)
    click.echo(summary(converted, paths))


def summary(model: "netrans.Model", paths: list[Path]) -> str:
    lines = [
        f"{role:7}{port.name}  {port.dtype}{list(port.shape)}  id {port.layer_id}"
        for role, ports in (("input", model.inputs), ("output", model.outputs))
        for port in ports
    ]
    layers = sum(model.layer_counts.values())
    lines.append(
        f"{layers:,} layers, {model.parameters:,} parameters, {model.macs:,} multiply-accumulates"
    )
    return "\n".join([*lines, f"wrote {', '.join(map(str, paths))}"])


def _prefix(model: Path, given: Path | None) -> Path:
    """A folder takes the model's name, and `-o model.json` means the prefix `model`."""
    name = model.resolve().stem
    if given is None or given.is_dir():
        return (given or Path()) / name
    return given.with_suffix("") if given.suffix == ".json" else given


def _numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(number) for number in re.split(r"[,\s]+", text.strip())]
    except ValueError:
        raise NetransError(f"{flag} takes numbers split by commas, not {text}") from None
