"""netrans chips"""

import click

import netrans


@click.command("chips")
def command() -> None:
    """List the chips, their boards, and what each can run.

    --chip takes a chip's name, its PID or a board. Schemes are those of quantization. A slow
    scheme runs on the shader, as does a dtype that the convolution cores do not take.

    \b
    Example:
      netrans chips
    """
    for chip in netrans.chips():
        click.echo(chip.name)
        schemes = [x if x in chip.core_schemes else f"{x} (slow)" for x in chip.schemes]
        details = {"boards": chip.boards, "schemes": schemes, "cores take": chip.dtypes}
        for title, items in details.items():
            if items:
                click.echo(f"  {title:12}{', '.join(items)}")
