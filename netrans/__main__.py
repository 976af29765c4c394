"""The `netrans` program."""

import gc

from netrans.collector import collector_paused


def run() -> None:
    with collector_paused():
        from netrans.cli import main

        try:
            main(prog_name="netrans")
        finally:
            gc.freeze()  # spares a last collection of everything, as the process ends


if __name__ == "__main__":
    run()
