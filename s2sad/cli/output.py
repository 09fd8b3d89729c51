"""Where the command's results and complaints go."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

from s2sad.api import highlighting


class Failure(Exception):
    """Something that the user can mend, said in a line or two."""


def note(message: object) -> None:
    print(f"s2sad: {message}", file=sys.stderr)


def show(text: object) -> None:
    """Print a report, also where the terminal cannot spell the user's names."""
    encoding = sys.stdout.encoding or "utf-8"
    print(str(text).encode(encoding, "backslashreplace").decode(encoding))


def show_source(text: str) -> None:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        show(highlighting.for_terminal(text).removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text.encode())  # Python source is UTF-8, whatever the locale


def holds(path: Path, text: str) -> bool:
    """Line endings do not count, since git may have changed them."""
    try:
        return path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == text.encode()
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from None


def replace(path: Path, text: str) -> None:
    """Readers see the old file or the new one, never a part."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(text.encode())  # a pipe or a device must stay what it is
        elif _is_users_source(path):
            raise Failure(f"{path} is source code that the target uses; choose another output")
        elif not holds(path, text):
            _swap_in(path.resolve(), text)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None


def _swap_in(path: Path, text: str) -> None:
    with tempfile.TemporaryDirectory(prefix=".s2sad-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(text.encode())
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)


def _is_users_source(path: Path) -> bool:
    scopes = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    files = (scope.get("__file__") for scope in scopes if "S2SAD_FORMAT" not in scope)
    return path.exists() and any(
        isinstance(file, str) and os.path.exists(file) and path.samefile(file) for file in files
    )
