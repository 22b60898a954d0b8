"""Where the profile lives, and reading and writing it safely."""

import os
import re
import stat
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from batcheig.backends.cpu.identity import cpu_identity
from batcheig.engine.planning.profile import Profile, ProfileError, from_json, to_json

_VARIABLE = "BATCHEIG_PROFILE"
_MOST_BYTES = 16 << 20

_loaded: dict[str, Profile] = {}
"""By the value of the variable."""


def profile_path() -> Path:
    if named := os.environ.get(_VARIABLE, "").strip():
        return Path(os.path.abspath(os.path.expanduser(named)))
    from platformdirs import user_data_path

    cpu = cpu_identity()
    name = "-".join(re.findall(r"[a-z0-9]+", cpu.lower())[:6])
    return user_data_path("batcheig", appauthor=False) / f"{name}-{zlib.crc32(cpu.encode()):08x}.json"


def current_profile() -> Profile:
    """Read once. One that cannot be used gives a warning, and an empty profile."""
    key = os.environ.get(_VARIABLE, "")
    if key not in _loaded:
        profile, complaint = read_profile(profile_path())
        # Stored first, so that racing threads warn once, and a warning turned into an error is raised once.
        if _loaded.setdefault(key, profile) is profile and complaint:
            message = f"{complaint}. Built-in costs are used instead; `batcheig calibrate` replaces it."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    return _loaded[key]


def read_profile(path: Path) -> tuple[Profile, str | None]:
    """The profile, or else an empty one; and what is wrong with the file, if there is one."""
    try:
        profile = from_json(_content(path), str(path))
        if profile.cpu != cpu_identity():
            raise ProfileError(f"was measured on another CPU, {profile.cpu!r:.100}, and this is {cpu_identity()!r}")
        return profile, None
    except (FileNotFoundError, NotADirectoryError):
        return Profile(origin="none; `batcheig calibrate` measures this machine"), None
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    except ProfileError as error:
        cause = str(error)
    return Profile(origin=f"none, since {path} {cause}"), f"The batcheig profile {path} {cause}"


def _content(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would hang
        raise ProfileError("is not a regular file")
    if status.st_size > _MOST_BYTES:
        raise ProfileError(f"is larger than {_MOST_BYTES >> 20} MB")
    return path.read_bytes()


def check_writable(path: Path) -> None:
    with _draft_of(path) as (draft, _):
        _write(draft, "\n")


def write_profile(profile: Profile, path: Path) -> None:
    """A reader sees the old file or the new one, whatever happens."""
    with _draft_of(path) as (draft, target):
        _write(draft, to_json(profile))
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    _loaded.clear()


@contextmanager
def _draft_of(path: Path) -> Iterator[tuple[Path, Path]]:
    """A name of our own, beside the file that `path` leads to; and that file."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".batcheig-{os.urandom(8).hex()}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "it is not a regular file")
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(0, "it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise type(error)(f"cannot write the profile {path}: {cause}. {_VARIABLE} can name another file.") from error


def _write(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
