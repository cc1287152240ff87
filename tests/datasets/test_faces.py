import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skfairdc.datasets import load_celeba, load_utkface


def picture(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 6), (number % 256, number // 256, 0)).save(path, "PNG")


def cells(part):
    """Other men and women, then white men and women."""
    return np.bincount(2 * part.sensitive_features + part.target).tolist()


@pytest.fixture
def utkface(tmp_path):
    folder = tmp_path / "faces" / "UTKFace"
    for number in range(160):
        picture(folder / f"30_{number % 2}_{number // 2 % 2 * 3}_2017{number}.jpg.chip.jpg", number)
    return folder


@pytest.mark.parametrize(
    ("alpha", "train"), [(1, [26] * 4), (2, [13, 26, 26, 13]), (0.5, [26, 13, 13, 26])]
)
def test_utkface_is_imbalanced_only_in_training(utkface, alpha, train):
    faces = load_utkface(utkface, alpha=alpha)
    parts = faces.train, faces.validation, faces.test
    assert [cells(part) for part in parts] == [train, [6] * 4, [8] * 4]
    assert not pd.concat([part.frame for part in parts])["file"].duplicated().any()
    assert faces.test.frame.equals(load_utkface(utkface, alpha=4).test.frame)
    numbers = faces.test.data.load()[:, 0, 0, 0]
    assert faces.test.target.tolist() == (numbers % 2).tolist()
    assert faces.test.sensitive_features.tolist() == (numbers // 2 % 2 == 0).tolist()


@pytest.mark.parametrize("form", [None, "zip", "gztar"])
def test_utkface_reports_what_it_leaves_out(utkface, form):
    picture(utkface / "39_1_2017.jpg.chip.jpg", 999)
    picture(utkface / "more" / "31_0_0_2018.jpg", 0)
    picture(utkface / "30_0_0_2019.jpg", 1)
    (utkface / "._30_0_0_2017.jpg").write_text("macOS")
    path = shutil.make_archive(utkface.parent, form, utkface.parent) if form else utkface.parent
    with pytest.warns(UserWarning, match="left out"):
        faces = load_utkface(path)
    assert len(faces.data) == 159
    assert dict(
        zip(faces.skipped["file"].str.split("/").str[-1], faces.skipped["reason"], strict=True)
    ) == {
        "39_1_2017.jpg.chip.jpg": "malformed name",
        "31_0_0_2018.jpg": "repeated",
        "30_0_0_2019.jpg": "repeated under other labels",
        "30_1_0_20171.jpg.chip.jpg": "repeated under other labels",
    }


def test_utkface_refuses_what_is_not_it(tmp_path):
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match="holds no image"):
        load_utkface(tmp_path)
    with pytest.raises(ValueError, match=r"cut\.zip is neither"):
        load_utkface(tmp_path / "cut.zip")


def test_a_tar_that_was_cut_short_is_named(utkface):
    path = Path(shutil.make_archive(utkface.parent, "gztar", utkface.parent))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match=r"faces\.tar\.gz is neither"):
        load_utkface(path)


def test_the_real_utkface(data_folder):
    with pytest.warns(UserWarning, match="'malformed name': 3"):
        faces = load_utkface(data_folder / "utkface_64.zip", alpha=4)
    assert len(faces.data) + len(faces.skipped) == 23_708
    assert faces.test.data[:2].load().shape == (2, 3, 64, 64)
    assert cells(faces.train)[1] == pytest.approx(4 * cells(faces.train)[0], abs=2)


ATTRIBUTES = "3\nMale Smiling Young \n1.jpg -1  1  1\n2.jpg  1 -1  1\n3.jpg  1  1 -1\n"
PARTITION = "1.jpg 0\n3.jpg 2\n2.jpg 1\n"


def celeba(root, attributes=ATTRIBUTES, partition=PARTITION, nested=False):
    for folder, name, text in [
        ("Anno", "attr_celeba", attributes),
        ("Eval", "eval_partition", partition),
    ]:
        (root / (folder * nested)).mkdir(exist_ok=True)
        (root / (folder * nested) / f"list_{name}.txt").write_bytes(text.encode())
    for number in (1, 2, 3):
        picture(root / "img_align_celeba" / f"{number}.jpg", number)
    if nested:
        shutil.make_archive(root / "Img" / "img_align_celeba", "zip", root, "img_align_celeba")
        shutil.rmtree(root / "img_align_celeba")
    return root


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n"]
)
def test_celeba_in_its_published_layouts(tmp_path, nested, saved):
    root = celeba(tmp_path, saved(ATTRIBUTES), saved(PARTITION), nested)
    faces = load_celeba(root, sensitive=["Male", "Young"])
    assert faces.target.tolist() == [1, 0, 1]
    assert faces.sensitive_features.to_numpy().tolist() == [[0, 1], [1, 1], [1, 0]]
    parts = faces.train, faces.validation, faces.test
    assert [part.data.load()[:, 0, 0, 0].tolist() for part in parts] == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"attributes": ATTRIBUTES[:-4]}, r"list_attr_celeba\.txt .* row 3\.jpg"),
        ({"attributes": ""}, r"list_attr_celeba\.txt is not one of"),
        ({"attributes": ATTRIBUTES + "3.jpg 1 1 1\n"}, "each file once"),
        ({"partition": PARTITION[:16]}, r"differ in 1 files, such as 2\.jpg"),
        (
            {
                "attributes": ATTRIBUTES.replace("2.jpg", "9.jpg"),
                "partition": PARTITION.replace("2.jpg", "9.jpg"),
            },
            r"lacks 1 listed images, such as 9\.jpg",
        ),
    ],
)
def test_celeba_names_a_faulty_file(tmp_path, files, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_celeba(celeba(tmp_path, **files))


def test_celeba_as_kaggle_has_it(tmp_path):
    attributes = "image_id,Male,Smiling\r\n1.jpg,-1,1\r\n2.jpg,1,-1\r\n3.jpg,1,1\r\n"
    (tmp_path / "list_attr_celeba.csv").write_bytes(attributes.encode())
    partition = tmp_path / "list_eval_partition.csv"
    partition.write_text("image_id,partition\n1.jpg,0\n3.jpg,2\n2.jpg,1\n")
    for number in (1, 2, 3):
        picture(tmp_path / "img_align_celeba" / "img_align_celeba" / f"{number}.jpg", number)
    faces = load_celeba(tmp_path)
    assert (faces.target.tolist(), faces.sensitive_features.tolist()) == ([1, 0, 1], [0, 1, 1])
    assert faces.test.data.load()[:, 0, 0, 0].tolist() == [3]
    partition.write_text(partition.read_text().replace(",", ";"))
    with pytest.raises(ValueError, match=r"partition\.csv has a single column"):
        load_celeba(tmp_path)


def test_the_head_of_the_real_celeba_lists(data_folder, tmp_path):
    for name in ("list_attr_celeba", "list_eval_partition"):
        shutil.copy(data_folder / "celeba" / f"{name}.head.txt", tmp_path / f"{name}.txt")
    for number in range(1, 201):
        picture(tmp_path / "img_align_celeba" / f"{number:06}.jpg", number)
    with pytest.warns(UserWarning, match="announces 202599 images, and lists 200"):
        faces = load_celeba(tmp_path, target="Attractive")
    assert faces.train.frame.shape == (200, 41)
    assert faces.target[:2].tolist() == [1, 0]
