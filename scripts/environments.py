"""Virtual environments for the scripts that set themselves up. Needs only the standard library."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command: object, cwd: Path = ROOT) -> None:
    """Shows the command, runs it, and ends this script if it fails."""
    words = [str(word) for word in command]
    print("$", " ".join(word.replace(f"{ROOT}{os.sep}", "") for word in words), flush=True)
    if status := subprocess.run(words, cwd=cwd, check=False).returncode:
        sys.exit(status)


def environment(folder: Path, *requirements: str, python: str = sys.executable) -> Path:
    """The `bin` folder of an environment with these requirements, made or brought up to date."""
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    if not programs.exists():
        run(python, "-m", "venv", folder)
    run(programs / "python", "-m", "pip", "install", "--quiet", *requirements)
    return programs
