"""Turn C text into a loaded library, through a cache on disk.

Beside each library is its source, headed by the library's digest, so that a damaged one is rebuilt,
not loaded. Files are renamed into place when whole, so processes need no lock.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from s2sad.native.host.threads import in_threads
from s2sad.native.host.toolchain import Toolchain, give_up

_loaded: dict[str, ctypes.CDLL | str] = {}  # or why the text did not build


def load_libraries(texts: Sequence[str], toolchain: Toolchain) -> list[ctypes.CDLL]:
    """Those that must be built are built at the same time."""
    keys = [_key(text, toolchain) for text in texts]

    def load(key: str, text: str) -> None:
        try:
            _loaded[key] = load_or_build(text, toolchain)
        except OSError as error:
            _loaded[key] = str(error)

    missing = [pair for pair in zip(keys, texts, strict=True) if pair[0] not in _loaded]
    in_threads(lambda pair: load(*pair), missing, len(missing))
    libraries = []
    for key in keys:
        if isinstance(library := _loaded[key], str):
            raise give_up(library)
        libraries.append(library)
    return libraries


@functools.lru_cache(maxsize=128)
def _key(text: str, toolchain: Toolchain) -> str:
    identity = "\0".join([text, *toolchain.command, toolchain.macros])
    return hashlib.sha256(identity.encode()).hexdigest()[:40]


def load_or_build(text: str, toolchain: Toolchain) -> ctypes.CDLL:
    key, directory = _key(text, toolchain), _private_directory()
    if directory is not None:
        entry = directory / f"{key}.so"
        with contextlib.suppress(OSError):
            if _is_whole(entry):
                return ctypes.CDLL(str(entry))
    with tempfile.TemporaryDirectory(prefix="s2sad-") as scratch:
        source, library = Path(scratch, "kernel.c"), Path(scratch, f"{key}.so")
        source.write_text(text)
        toolchain.compile(source, library)
        if directory is not None:
            with contextlib.suppress(OSError):
                code = library.read_bytes()
                _publish(entry.with_suffix(".c"), _heading(code) + text.encode())
                _publish(entry, code)
                return ctypes.CDLL(str(entry))
        return ctypes.CDLL(str(library))


def _heading(code: bytes) -> bytes:
    return f"/* Compiles to SHA-256 {hashlib.sha256(code).hexdigest()} */\n".encode()


def _is_whole(entry: Path) -> bool:
    return entry.with_suffix(".c").read_bytes().startswith(_heading(entry.read_bytes()))


def _publish(path: Path, content: bytes) -> None:
    descriptor, unfinished = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(unfinished, path)
    finally:
        Path(unfinished).unlink(missing_ok=True)


def _private_directory() -> Path | None:
    """The cache, unless it cannot be made or another user could put code in it."""
    try:
        caches = os.environ.get("XDG_CACHE_HOME")
        root = os.environ.get("S2SAD_CACHE_DIR") or Path(caches or Path.home() / ".cache", "s2sad")
        directory = Path(root, "kernels").absolute()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = directory.stat()
    except (OSError, RuntimeError):
        return None
    return directory if status.st_uid == os.getuid() and not status.st_mode & 0o022 else None
