"""The members of a zip or tar file, read by name and in any order."""

import os
import tarfile
import tempfile
import weakref
import zlib
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile


def read_file(path: str, archive: str | None) -> bytes:
    return Path(path).read_bytes() if archive is None else _current(archive).read(path)


def archive_members(archive: str) -> list[str]:
    return _current(archive).namelist()


def _current(archive: str) -> ZipFile:
    return _opened(archive, os.stat(archive).st_mtime_ns, os.getpid())


@lru_cache(maxsize=2)
def _opened(archive: str, changed: int, process: int) -> ZipFile:
    """Its index is slow to read. A new version of it, or a forked process, needs its own."""
    try:
        return _repacked(archive) if tarfile.is_tarfile(archive) else ZipFile(archive)
    except (BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
        raise ValueError(
            f"{archive} is neither a folder nor a whole zip or tar file ({error})."
        ) from error


def _repacked(archive: str) -> ZipFile:
    """A compressed tar can be read only from its start, so one pass copies it to a nameless zip."""
    with ExitStack() as cleanup:
        scratch = cleanup.enter_context(tempfile.TemporaryFile())
        with tarfile.open(archive) as tar, ZipFile(scratch, "w") as writer:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    writer.writestr(member.name, content.read())
        zipped = ZipFile(scratch)
        weakref.finalize(zipped, cleanup.pop_all().close)
    return zipped
