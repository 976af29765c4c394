"""Install all that the checks need in .venv, then run lint, types, the install check and tests.

Arguments go to pytest, and skip the install check.
"""

import sys

from environments import ROOT, environment, run


def main() -> None:
    programs = environment(ROOT / ".venv", "--editable", ".[tf,dev]")
    run(programs / "ruff", "check")
    run(programs / "ruff", "format", "--check", "--quiet")
    run(programs / "mypy")
    run(programs / "lint-imports", "--no-cache")
    if not sys.argv[1:]:
        run(programs / "python", "scripts/check_install.py")
    run(programs / "pytest", "--quiet", "--numprocesses=auto", "--dist=worksteal", *sys.argv[1:])


if __name__ == "__main__":
    main()
