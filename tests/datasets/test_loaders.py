import random
import sys

import pandas as pd
import pytest

from skfairdc.datasets import fetch_acs_income, load_adult


def test_adult_is_whole_and_leaves_the_attribute_out():
    adult = load_adult()
    assert adult.data.shape == (48_842, 12)
    assert adult.target.mean() == pytest.approx(0.2393, abs=5e-5)
    assert adult.sensitive_features.value_counts().to_dict() == {"Male": 32_650, "Female": 16_192}
    assert not {"sex", "fnlwgt", "income"} & set(adult.data)
    assert adult.data["workclass"].isna().sum() == 2799


def test_adult_takes_other_attributes():
    adult = load_adult(sensitive=["race", "sex"])
    assert list(adult.sensitive_features) == ["race", "sex"]
    assert "race" not in adult.data
    with pytest.raises(ValueError, match="sensitive must name"):
        load_adult(sensitive="gender")


@pytest.mark.parametrize(("year", "relation"), [(2018, "RELP"), (2021, "RELSHIPP")])
def test_acs_reads_a_local_folder(tmp_path, year, relation):
    codes = dict.fromkeys(["COW", "MAR", "OCCP", "POBP", relation, "SEX"], 2)
    people = {"AGEP": [40, 12, 50], "PINCP": [60_000, 500, 900], "RAC1P": [1, 2, 6]}
    (folder := tmp_path / str(year) / "1-Year").mkdir(parents=True)
    pd.DataFrame(people | codes | {"SCHL": 20, "WKHP": 40, "PWGTP": 9}).to_csv(
        folder / "psam_p06.csv"
    )
    state = random.getstate()
    acs = fetch_acs_income(states="ca", year=year, data_home=tmp_path, download_if_missing=False)
    assert acs.target.tolist() == [1, 0]
    assert acs.sensitive_features.tolist() == [1, 6]
    assert set(acs.data.select_dtypes("category")) == set(codes)
    assert random.getstate() == state


def test_acs_reads_the_bureaus_own_file(data_folder):
    acs = fetch_acs_income(year=2017, data_home=data_folder / "acs", download_if_missing=False)
    assert 500 < len(acs.data) < 2000
    assert acs.data["AGEP"].min() > 16


def test_acs_errors_name_the_remedy(tmp_path, monkeypatch):
    offline = {"data_home": tmp_path, "download_if_missing": False}
    with pytest.raises(FileNotFoundError, match="data_home"):
        fetch_acs_income(**offline)
    with pytest.raises(ValueError, match="postal codes"):
        fetch_acs_income(states="Alabama", **offline)
    monkeypatch.setitem(sys.modules, "folktables", None)
    with pytest.raises(ImportError, match='extra "acs"'):
        fetch_acs_income(**offline)


SURVEY = (
    "AGEP,COW,SCHL,MAR,OCCP,POBP,RELP,WKHP,SEX,RAC1P,PINCP,PWGTP,PWGTP80\n"
    "40,1,20,1,10,6,0,40,1,1,60000,9,8\n50,1,20,1,10,6,0,40,2,6,900,9,8\n"
)


def read_survey(folder, text):
    (folder / "2018" / "1-Year").mkdir(parents=True)
    (folder / "2018" / "1-Year" / "psam_p01.csv").write_bytes(text.encode())
    return fetch_acs_income(data_home=folder, download_if_missing=False)


def test_acs_reads_a_file_as_windows_saves_it(tmp_path):
    acs = read_survey(tmp_path, "\ufeff" + SURVEY.replace("\n", "\r\n") + "\r\n")
    assert (acs.data["AGEP"].tolist(), acs.target.tolist()) == ([40, 50], [1, 0])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (SURVEY[:-8], "cut short"),
        ("<html>\nNot found", "lacks the columns"),
        ("", "cannot be read"),
    ],
)
def test_acs_names_a_faulty_file(tmp_path, text, fault):
    with pytest.raises(ValueError, match=rf"psam_p.* of AL in .*1-Year .*{fault}"):
        read_survey(tmp_path, text)


def test_a_missing_file_of_the_early_years_has_its_own_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"ss16pal\.csv of AL"):
        fetch_acs_income(year=2016, data_home=tmp_path, download_if_missing=False)
