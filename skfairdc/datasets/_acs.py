"""The ACSIncome task, through folktables."""

import os
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import get_data_home
from sklearn.utils import Bunch

from skfairdc.datasets._bunch import make_bunch

_QUANTITIES = ["AGEP", "SCHL", "WKHP"]
_NEEDED = [*_QUANTITIES, "COW", "MAR", "OCCP", "POBP", "SEX", "RAC1P", "PINCP", "PWGTP"]


def fetch_acs_income(
    *,
    states: str | Sequence[str] = "AL",
    year: int = 2018,
    sensitive: str | Sequence[str] = "RAC1P",
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load ACSIncome: does a working US adult earn over $50,000? Needs the ``acs`` extra.

    The data are the US Census Bureau's; the task is by Ding, Hardt, Miller and Schmidt (2021).
    The defaults give the 22,268 rows of the distance-covariance paper, whose attribute is
    ``sensitive_features == 1``, white against the rest.

    Parameters
    ----------
    states : str or list of str, default="AL"
        Postal codes.
    year : int, default=2018
        The one-year survey, 2014 or later. From 2019 the column ``RELP`` is ``RELSHIPP``.
    sensitive : str or list of str, default="RAC1P"
        The columns that are the attribute, and are left out of ``data``.
    data_home : path, default=None
        The folder that holds ``<year>/1-Year/psam_p<FIPS>.csv``, as folktables lays it out (before
        2017, such as ``ss16pal.csv``). By default ``folktables`` under scikit-learn's data home.
    download_if_missing : bool, default=True
        Whether to fetch absent files from the Census Bureau.

    Returns
    -------
    Bunch
        As from :func:`load_adult`. Age, schooling and hours are integers; the other columns are
        categories of census codes.
    """
    try:
        import folktables
    except ImportError as error:
        raise ImportError(
            'fetch_acs_income needs folktables. Install skfairdc with the extra "acs".'
        ) from error

    states = [state.upper() for state in ([states] if isinstance(states, str) else states)]
    if not states or not set(states) <= set(folktables.state_list):
        raise ValueError(f'states must be postal codes, such as "AL"; got {states}.')
    root = (
        Path(get_data_home(), "folktables") if data_home is None else Path(data_home).expanduser()
    )
    source = folktables.ACSDataSource(year, "1-Year", "person", root_dir=root)
    folder = root / str(year) / "1-Year"
    people = pd.concat(
        [_read_state(source, state, folder, download_if_missing) for state in states]
    )

    task = folktables.ACSIncome
    features = [
        "RELSHIPP" if name == "RELP" and "RELSHIPP" in people else name for name in task.features
    ]
    people = folktables.adult_filter(people).reset_index(drop=True)
    frame = people[features].astype("int64")
    frame = frame.astype({name: "category" for name in features if name not in _QUANTITIES})
    frame[task.target] = task.target_transform(people[task.target]).astype("int64")
    return make_bunch(frame, task.target, sensitive)


def _read_state(source: Any, state: str, folder: Path, download: bool) -> pd.DataFrame:
    year = folder.parent.name
    file = f"ss{year[2:]}p{state.lower()}.csv" if int(year) < 2017 else "psam_p<FIPS>.csv"
    name = f"The file {file} of {state} in {folder}"
    generator = random.getstate()  # folktables seeds the global one
    try:
        people = source.get_data(states=[state], download=download)
    except FileNotFoundError as error:
        raise FileNotFoundError(
            f"{name} is not there. Point data_home to the folder that holds "
            f"{year}/1-Year, or set download_if_missing=True with a network at hand."
        ) from error
    except (ValueError, StopIteration) as error:
        raise ValueError(f"{name} cannot be read ({error!r}). Download it again.") from error
    finally:
        random.setstate(generator)
    if absent := [column for column in _NEEDED if column not in people]:
        raise ValueError(f"{name} lacks the columns {absent}, so it is not the survey of persons.")
    # The last column is a survey weight, which every row has.
    if people.empty or people.iloc[:, -1].isna().any():
        raise ValueError(f"{name} is cut short. Download it again.")
    return people
