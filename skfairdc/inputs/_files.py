"""Image files that are decoded only when their rows are needed."""

import copy
import io
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

import numpy as np
from PIL import Image, ImageOps

_LARGEST_SIDE = 224  # the shorter one, when no size is given


class ImageFiles:
    """A list of image files that stands for a uint8 array of shape (n, 3, height, width).

    It holds only the names. Indexing gives another ``ImageFiles``, so scikit-learn's splitters
    and searches can slice it.

    Parameters
    ----------
    paths : iterable of str or path
    size : int or (height, width), default=None
        Each image is scaled to cover this, and cropped at its centre. By default the first
        image's size, scaled down if both its sides exceed 224.
    archive : path, default=None
        A zip file, in which ``paths`` are the members.
    """

    dtype, ndim = np.dtype(np.uint8), 4

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        size: int | tuple[int, int] | None = None,
        archive: str | os.PathLike[str] | None = None,
    ) -> None:
        if isinstance(paths, str | os.PathLike):
            raise ValueError('paths must list the files, as sorted(folder.glob("*.jpg")) does.')
        self.archive = None if archive is None else os.path.abspath(archive)
        name = os.fspath if archive is not None else os.path.abspath
        self.paths = np.array([name(path) for path in paths], dtype=object)
        if not len(self.paths):
            raise ValueError("paths is empty. Give at least one image file.")
        if size is None:
            width, height = self._decode(self.paths[0]).size
            scale = min(1, _LARGEST_SIDE / min(width, height))
            size = round(height * scale), round(width * scale)
        sides = np.atleast_1d(size)
        if sides.dtype.kind not in "iu" or sides.shape not in ((1,), (2,)) or sides.min() < 1:
            raise ValueError(f"size must be a positive integer or two; got {size!r}.")
        self.size = int(sides[0]), int(sides[-1])

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.paths), 3, *self.size

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: Any) -> Self:
        subset = copy.copy(self)
        subset.paths = np.atleast_1d(self.paths[rows])
        return subset

    def __repr__(self) -> str:
        return f"ImageFiles({len(self)} files, size={self.size})"

    def load(self, size: tuple[int, int] | None = None) -> np.ndarray:
        """Decode them all, at their own ``size`` or another."""
        height, width = size or self.size
        pixels = np.empty((len(self), height, width, 3), np.uint8)
        for row, path in enumerate(self.paths):
            pixels[row] = np.asarray(self._decode(path, (width, height)))
        return pixels.transpose(0, 3, 1, 2)

    def _decode(self, path: str, size: tuple[int, int] | None = None) -> Image.Image:
        try:
            with Image.open(io.BytesIO(read_file(path, self.archive))) as image:
                if image.mode.startswith(("I", "F")):
                    raise ValueError("it has more than 8 bits a channel, so pass it as an array")
                if size is not None:
                    image.draft("RGB", (max(size), max(size)))  # a large JPEG decodes small
                upright = as_shown(image)
        except Exception as error:  # Pillow's decoders share no base class of errors
            raise ValueError(f"Cannot read the image {path}: {error}. Mend or drop it.") from error
        return upright if size is None or size == upright.size else ImageOps.fit(upright, size)


def as_shown(image: Image.Image) -> Image.Image:
    """In RGB as a viewer shows it: upright, and with white behind what is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def read_file(path: str, archive: str | None) -> bytes:
    if archive is None:
        return Path(path).read_bytes()
    return _opened(archive, os.stat(archive).st_mtime_ns, os.getpid()).read(path)


@lru_cache(maxsize=2)
def _opened(archive: str, changed: int, process: int) -> ZipFile:
    """Its index is slow to read. A new version of it, or a forked process, needs its own."""
    return ZipFile(archive)
