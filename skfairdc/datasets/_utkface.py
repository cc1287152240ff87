"""A local copy of UTKFace, split as in the distance-covariance paper."""

import hashlib
import os
import warnings
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state

from skfairdc.datasets._bunch import make_image_bunch
from skfairdc.inputs import IMAGE_SUFFIXES, ImageFiles, archive_members, read_file

_NAME = r"(?:^|/)(?P<age>\d+)_(?P<gender>[01])_(?P<race>[0-4])_[^/]*$"
_TEST, _VALIDATION = 0.2, 0.15  # in each cell, as shares of the smallest


def load_utkface(
    path: str | os.PathLike[str],
    *,
    alpha: float = 1,
    size: int | tuple[int, int] | None = None,
    random_state: int | None = 0,
) -> Bunch:
    """Load UTKFace: tell gender from a face, with race as the attribute.

    The faces are by Zhang, Song and Qi (2017), for non-commercial research only. Files with a
    malformed name, and repeats of another file, are left out with a warning. A repeated file is
    kept once if its names agree on gender and race.

    Parameters
    ----------
    path : path
        A folder, or a zip or tar file such as ``UTKFace.tar.gz``, of
        images named ``age_gender_race_time.jpg``.
    alpha : float, default=1
        The imbalance of the training set: white men are ``alpha`` times as many as white women,
        and the reverse among other people. The validation and test sets are balanced, and do not
        depend on it.
    size : int or (height, width), default=None
        As in :class:`skfairdc.ImageFiles`.
    random_state : int or None, default=0
        Of the split.

    Returns
    -------
    Bunch
        ``data`` (ImageFiles), ``target`` (1 for female), ``sensitive_features`` (1 for white) and
        ``frame`` (file, age, gender, race) of all usable images; ``train``, ``validation`` and
        ``test``, each with the same four; and ``skipped``, a DataFrame of file and reason.
    """
    if not 0 < alpha < np.inf:
        raise ValueError(f"alpha must be a positive number, such as 4; got {alpha!r}.")
    path = Path(path).expanduser().absolute()
    archive = None if path.is_dir() else str(path)
    frame = pd.DataFrame({"file": pd.Series(_image_files(path), dtype=str)})
    frame = frame.join(frame["file"].str.extract(_NAME))
    reasons = _faults(frame, archive)
    skipped = frame[["file"]].assign(reason=reasons).dropna().reset_index(drop=True)
    frame = frame[reasons.isna()].reset_index(drop=True)
    if frame.empty:
        raise ValueError(f"{path} holds no image named age_gender_race_time.jpg. Check the path.")
    if len(skipped):
        counts = skipped["reason"].value_counts().to_dict()
        warnings.warn(f"Files were left out, and are in `skipped`: {counts}.", stacklevel=2)

    frame = frame.astype(dict.fromkeys(["age", "gender", "race"], "int64"))
    white = (frame["race"] == 0).astype("int64").rename("white")
    parts = _split(frame["gender"].to_numpy(), white.to_numpy(), alpha, random_state)
    images = ImageFiles(frame["file"], size, archive)
    return Bunch(**make_image_bunch(images, frame["gender"], white, frame, parts), skipped=skipped)


def _image_files(path: Path) -> list[str]:
    if path.is_dir():
        names = [file.as_posix() for file in path.rglob("*")]
    else:
        names = archive_members(str(path))
    shown = (name for name in names if not PurePosixPath(name).name.startswith("."))
    return sorted(name for name in shown if name.lower().endswith(IMAGE_SUFFIXES))


def _faults(frame: pd.DataFrame, archive: str | None) -> pd.Series:
    """Why each file is left out, or None."""
    named = frame.dropna()
    digests = named["file"].map(lambda file: hashlib.sha256(read_file(file, archive)).digest())
    disputed = named.groupby(digests)[["gender", "race"]].transform("nunique").max(axis=1) > 1
    reasons = pd.Series("malformed name", frame.index, dtype=object)
    reasons[named.index] = None
    reasons[named.index[digests.duplicated()]] = "repeated"
    reasons[named.index[disputed]] = "repeated under other labels"
    return reasons


def _split(
    female: np.ndarray, white: np.ndarray, alpha: float, seed: int | None
) -> list[np.ndarray]:
    order = check_random_state(seed).permutation(len(female))
    cells = [order[(2 * white + female)[order] == code] for code in range(4)]
    n_test, n_validation = (round(share * min(map(len, cells))) for share in (_TEST, _VALIDATION))
    held_out = n_test + n_validation
    proportions = [1, alpha, alpha, 1]  # other men and women, then white men and women
    unit = min(
        (len(cell) - held_out) / share for cell, share in zip(cells, proportions, strict=True)
    )
    parts = (
        [
            cell[held_out:][: round(unit * share)]
            for cell, share in zip(cells, proportions, strict=True)
        ],
        [cell[n_test:held_out] for cell in cells],
        [cell[:n_test] for cell in cells],
    )
    return [order[np.isin(order, np.concatenate(part))] for part in parts]
