"""Run the repository's scripts as a user does."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run_script(path, *args, status=0, **options):
    command = [sys.executable, ROOT / path, *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result
