import pickle
import shutil
import threading
import zlib
from zipfile import ZipFile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.model_selection import train_test_split

from skfairdc import ImageFiles
from skfairdc.inputs import _files, as_inputs

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


def as_palette(pixels):
    """A colour in the palette for each pixel. Pillow's quantize would lose some."""
    height, width, _ = pixels.shape
    image = Image.fromarray(np.arange(height * width, dtype=np.uint8).reshape(height, width))
    image.putpalette(pixels.tobytes())
    return image


@pytest.fixture
def shades(tmp_path):
    paths = [tmp_path / f"{shade}.png" for shade in range(10)]
    for shade, path in enumerate(paths):
        Image.new("L", (8, 6), shade).save(path)
    return paths


def test_it_is_sliced_like_an_array(shades):
    files = ImageFiles(shades)
    train, test, kept, held = train_test_split(files, range(10), random_state=0)
    assert (train.shape, len(test)) == ((7, 3, 6, 8), 3)
    for part, rows in [
        (train, kept),
        (test, held),
        (files[np.arange(10) > 7], [8, 9]),
        (files[4], [4]),
    ]:
        assert part.load()[:, 0, 0, 0].tolist() == rows


def test_a_zip_and_a_pickle_give_the_same(shades, tmp_path):
    with ZipFile(tmp_path / "all.zip", "w") as archive:
        for path in shades:
            archive.write(path, path.name)
    zipped = ImageFiles([path.name for path in shades], archive=tmp_path / "all.zip")
    assert_array_equal(pickle.loads(pickle.dumps(zipped)).load(), ImageFiles(shades).load())


def test_an_image_is_read_as_a_viewer_shows_it(tmp_path):
    upright, exif = Image.fromarray(PIXELS), Image.Exif()
    exif[0x0112] = 6  # the orientation of a phone held upright
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    upright.convert("RGBA").save(tmp_path / "alpha.png")
    as_palette(PIXELS).save(tmp_path / "palette.png")
    Image.fromarray(np.pad(PIXELS, ((0, 0), (5, 5), (0, 0)))).save(tmp_path / "wide.bmp")
    for image in ImageFiles(sorted(tmp_path.iterdir())).load():
        assert_array_equal(image.transpose(1, 2, 0), PIXELS)


def test_what_is_transparent_is_white_in_files_and_in_lists(tmp_path):
    hidden = np.arange(6)[:, None, None] < 3
    alpha = Image.fromarray(np.dstack([PIXELS, np.where(hidden, 0, 255).repeat(8, 1).astype("u1")]))
    palette = as_palette(PIXELS)
    palette.info["transparency"] = bytes([0] * 24 + [255] * 24)
    for name, image in [("alpha.png", alpha), ("palette.png", palette)]:
        image.save(tmp_path / name)
    for images in (ImageFiles(sorted(tmp_path.iterdir())).load(), as_inputs([alpha, palette])):
        assert_array_equal(images.transpose(0, 2, 3, 1), [np.where(hidden, 255, PIXELS)] * 2)
    assert_array_equal(as_inputs([as_palette(PIXELS)])[0].transpose(1, 2, 0), PIXELS)


@pytest.mark.parametrize("error", [SyntaxError, zlib.error, Image.DecompressionBombError])
def test_a_file_is_named_whatever_its_decoder_raises(shades, monkeypatch, error):
    def fail(*_):
        raise error("broken")

    files = ImageFiles(shades)
    monkeypatch.setattr(Image, "open", fail)
    with pytest.raises(ValueError, match=r"Cannot read the image .*0\.png: broken"):
        files.load()


def test_a_large_photograph_is_scaled_down(tmp_path):
    Image.new("RGB", (2000, 1000), (200, 100, 0)).save(tmp_path / "large.jpg")
    pixels = ImageFiles([tmp_path / "large.jpg"]).load()
    assert pixels.shape == (1, 3, 224, 448)
    assert pixels.mean((0, 2, 3)) == pytest.approx([200, 100, 0], abs=2)


def test_a_bad_file_is_named(shades, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:100])
    (tmp_path / "text.jpg").write_text("not found")
    Image.fromarray(np.full((6, 8), 9000, np.uint16)).save(tmp_path / "deep.png")
    for name in ("cut.png", "text.jpg", "absent.png", "deep.png"):
        with pytest.raises(ValueError, match=f"Cannot read the image .*{name}"):
            ImageFiles([*shades, tmp_path / name]).load()
    with pytest.raises(ValueError, match="must list the files"):
        ImageFiles(tmp_path)
    with pytest.raises(ValueError, match="size must be"):
        ImageFiles(shades, size=0.5)


def test_threads_keep_the_order_and_name_a_bad_file(shades, monkeypatch):
    monkeypatch.setattr(_files, "_FEWEST_PIXELS_FOR_THREADS", 0)
    before, files = threading.enumerate(), ImageFiles(shades)
    chunks = files.in_chunks([np.arange(7)[::-1], slice(7, 10)], (4, 4))
    assert [each[:, 0, 0, 0].tolist() for each in chunks] == [[6, 5, 4, 3, 2, 1, 0], [7, 8, 9]]
    shades[5].write_text("not found")
    with pytest.raises(ValueError, match=r"Cannot read the image .*5\.png"):
        files.load()
    assert threading.enumerate() == before


@pytest.mark.parametrize("form", ["tar", "gztar", "xztar"])
def test_a_tar_is_read_in_any_order(shades, tmp_path, tmp_path_factory, form):
    archive = shutil.make_archive(tmp_path_factory.mktemp("packed") / "all", form, tmp_path)
    files = ImageFiles([f"./{path.name}" for path in shades], archive=archive)
    assert files[[7, 2, 9]].load()[:, 0, 0, 0].tolist() == [7, 2, 9]
