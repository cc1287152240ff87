"""A local copy of CelebA, with its published split."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skfairdc.datasets._bunch import make_bunch, make_image_bunch
from skfairdc.inputs import ImageFiles, archive_members

_IMAGES = "img_align_celeba"


def load_celeba(
    path: str | os.PathLike[str],
    *,
    target: str = "Smiling",
    sensitive: str | Sequence[str] = "Male",
    size: int | tuple[int, int] | None = None,
) -> Bunch:
    """Load CelebA: tell one of 40 annotations from a face, with others as the attribute.

    The faces are by Liu, Luo, Wang and Tang (2015), for non-commercial research only.

    Parameters
    ----------
    path : path
        The folder that holds ``list_attr_celeba.txt``, ``list_eval_partition.txt`` and
        ``img_align_celeba`` (a folder or a zip), directly or under ``Anno``, ``Eval`` and ``Img``.
        The lists may be ``.csv`` files, and the images one folder deeper, as in Kaggle's copy.
    target : str, default="Smiling"
    sensitive : str or list of str, default="Male"
    size : int or (height, width), default=None
        As in :class:`skfairdc.ImageFiles`.

    Returns
    -------
    Bunch
        As from :func:`load_utkface`, without ``skipped``. ``frame`` has each annotation as 0 or 1.
    """
    root = Path(path).expanduser()
    listing = _find(root, "Anno", "list_attr_celeba.txt", "list_attr_celeba.csv")
    frame = _read(listing, (-1, 1), skiprows=1).clip(lower=0)
    partition = _find(root, "Eval", "list_eval_partition.txt", "list_eval_partition.csv")
    parts = _read(partition, (0, 1, 2), names=["part"]).iloc[:, 0]
    if len(unmatched := frame.index.symmetric_difference(parts.index)):
        raise ValueError(
            f"{listing} and {partition} differ in {len(unmatched)} files, such as {unmatched[0]}. "
            "One may be cut short: download it again."
        )
    if listing.suffix == ".txt":
        stated = pd.read_csv(listing, header=None, nrows=1).iloc[0, 0]
        if stated != len(frame):
            message = f"{listing} announces {stated} images, and lists {len(frame)}."
            warnings.warn(message, stacklevel=2)
    if target not in frame:
        raise ValueError(f"target must be one of {list(frame)}; got {target!r}.")

    images, parts = _images(root, frame.index, size), parts[frame.index].to_numpy()
    frame = frame.reset_index(names="file")
    table = make_bunch(frame, target, sensitive)
    rows = [np.flatnonzero(parts == part) for part in range(3)]
    return make_image_bunch(images, table.target, table.sensitive_features, frame, rows)


def _find(root: Path, folder: str, *names: str) -> Path:
    for path in (place / name for name in names for place in (root, root / folder)):
        if path.exists():
            return path
    raise FileNotFoundError(
        f"{' or '.join(names)} is neither in {root} nor in its folder {folder}."
    )


def _read(path: Path, allowed: tuple[int, ...], **layout: Any) -> pd.DataFrame:
    """A table of integers, indexed by file. ``layout`` is that of the published text."""
    layout = {"index_col": 0} if path.suffix == ".csv" else {"sep": r"\s+", **layout}
    try:
        frame = pd.read_csv(path, skipinitialspace=True, **layout)
    except ValueError as error:
        raise ValueError(f"{path} is not one of CelebA's lists: {error}") from error
    if frame.columns.empty:
        raise ValueError(f"{path} has a single column. Save it with commas between the values.")
    if frame.index.nlevels > 1:
        raise ValueError(f"{path} has rows of more values than it has columns. Download it again.")
    # A spreadsheet saves empty rows and columns too.
    frame = frame[frame.index.notna() | frame.notna().any(axis=1)].dropna(axis=1, how="all")
    if frame.empty:
        raise ValueError(f"{path} lists no values. Download it again.")
    faulty = ~frame.apply(pd.to_numeric, errors="coerce").isin(allowed)
    faulty[frame.index.duplicated()] = True
    if len(cells := np.argwhere(faulty)):
        row, column = cells[0]
        raise ValueError(
            f"{path} must list each file once, with values in {allowed}: see the row "
            f"{frame.index[row]}, whose {frame.columns[column]} is {frame.iat[row, column]}."
        )
    return frame.astype("int64").rename(columns=str.strip)


def _images(root: Path, names: pd.Index, size: Any) -> ImageFiles:
    place = _find(root, "Img", _IMAGES, f"{_IMAGES}.zip")
    if place.is_dir():
        place = place / _IMAGES if (place / _IMAGES).is_dir() else place
        archive, paths = None, {name: os.path.join(place, name) for name in os.listdir(place)}
    else:
        archive = place
        paths = {path.rpartition("/")[2]: path for path in archive_members(str(place.absolute()))}
    if len(absent := names.difference(list(paths))):
        raise FileNotFoundError(f"{place} lacks {len(absent)} listed images, such as {absent[0]}.")
    return ImageFiles([paths[name] for name in names], size, archive)
