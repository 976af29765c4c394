"""The options that every command with a MODEL takes."""

import functools
import json
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import click

from netrans import TARGETS, ModelOptions, NetransError

Command: TypeAlias = Callable[..., None]

PATH = click.Path(path_type=Path, readable=False)
"""Not checked here: a missing file is bad input, with status 1, and not wrong usage."""

toolchain_option = click.option(
    "--toolchain",
    type=PATH,
    metavar="PYTHON",
    help="The Python that has acuitylite; by default $NETRANS_TOOLCHAIN, or netrans's own.",
)


def _repeated(flag: str, name: str, metavar: str, text: str, **more: Any) -> Any:
    return click.option(flag, name, metavar=metavar, multiple=True, help=text, **more)


_RULE_OPTIONS = {
    "rules": _repeated("--rules", "rules", "FILE.dl", "More rules.", type=PATH),
    "rulers": _repeated("--rulers", "rulers", "DB.json", "A vendor ruler database.", type=PATH),
    "disable": _repeated("--disable", "disable", "NAME", "Switch a rule off."),
    "trust": _repeated("--trust", "trust", "NAME", "Use a custom rule that cannot be validated."),
}
_MODEL_OPTIONS = {
    "inputs": _repeated(
        "--input", "inputs", "NAME[SHAPE]", "An input, such as 'x:0[1,224,224,3]'; cuts the graph."
    ),
    "outputs": _repeated("--output", "outputs", "NAME", "An output; cuts the graph."),
    "before_nms": click.option(
        "--before-nms", is_flag=True, help="End a detector at its decoded boxes and scores."
    ),
    "fix": _repeated("--fix", "fix", "NAME=JSON", "Pin a placeholder: 'is_training:0=false'."),
    "signature": click.option("--signature", metavar="KEY", help="One of the model's signatures."),
    "tags": _repeated("--tag", "tags", "TAG", "A SavedModel's tag."),
    "keep_state": click.option(
        "--keep-state", is_flag=True, help="Carry a TFLite sequence op's state from run to run."
    ),
    **_RULE_OPTIONS,
    "target": click.option(
        "--target",
        type=click.Choice(TARGETS),
        default="npu",
        show_default=True,
        help="The vendor's exporter that the model is meant for.",
    ),
    "chip": click.option("--chip", metavar="NAME", help="A chip or board; see `netrans chips`."),
}


def model_options(command: Command) -> Command:
    """Adds the MODEL argument and its options, which arrive as `model` and `options`."""
    return click.argument("model", type=PATH)(_gathered(command, _MODEL_OPTIONS))


def rule_options(command: Command) -> Command:
    """Adds just the options that choose rules, which arrive as `options`."""
    return _gathered(command, _RULE_OPTIONS)


def _gathered(command: Command, decorators: dict[str, Any]) -> Command:
    @functools.wraps(command)
    def run(**given: Any) -> None:
        options: Any = {name: given.pop(name) for name in decorators}
        if "fix" in options:
            options["fix"] = _pinned(options["fix"])
        command(options=ModelOptions(**options), **given)  # type: ignore[typeddict-item,unused-ignore]

    for decorator in reversed(decorators.values()):
        run = decorator(run)
    return run


def numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(number) for number in re.split(r"[,\s]+", text.strip())]
    except ValueError:
        raise NetransError(f"{flag} takes numbers split by commas or spaces, not {text}") from None


def _pinned(assignments: Sequence[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        try:
            values[name.strip()] = json.loads(value.lower().replace("infinity", "Infinity"))
        except (ValueError, RecursionError):
            example = shlex.quote(f"{name.strip()}=false")
            raise NetransError(f"--fix {assignment} needs a JSON value, as in {example}") from None
    return values
