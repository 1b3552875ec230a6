import shlex

import cv2
import numpy as np
import pytest
from PIL import Image


def layers(mask, *channels):
    return np.stack([np.broadcast_to(channel, mask.shape) for channel in channels], axis=-1).astype(np.uint8)


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(colours)
    return image


def parts(mask, *values):
    """The instrument in bands of `values`."""
    return (mask * np.repeat(values, 12 // len(values))[(np.arange(32) - 3) % 12, None]).astype(np.uint8)


BINARY = {
    "0/1": lambda m: m,
    "0/255": lambda m: m * 255,
    "0/100": lambda m: m * 100,
    "0/254": lambda m: m * 254,
    "1-bit": lambda m: m > 0,
    "16-bit 0/1": lambda m: m.astype(np.uint16),
    "16-bit 0/255": lambda m: m.astype(np.uint16) * 255,
    "16-bit 0/65535": lambda m: m.astype(np.uint16) * 65535,
    "0/1 beside 0/255": lambda m: m * (255 if m[3, 4] else 1),
    "white on black": lambda m: layers(m, *[m * 255] * 3),
    "red on black": lambda m: layers(m, m * 128, 0, 0),
    "opaque": lambda m: layers(m, m, m, m, 255),
    "black, in alpha": lambda m: layers(m, 0, 0, 0, m * 255),
    "white, in alpha": lambda m: layers(m, 255, m * 255),
    "black on clear white": lambda m: layers(m, *[255 - m * 255] * 3, m * 255),
    "green on clear white": lambda m: layers(m, 255 - m * 255, 255, 255 - m * 255, m * 100),
    "smoothed": lambda m: cv2.blur(m * 255, (3, 1)),
}


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("encoding", BINARY)
def test_binary_masks_give_the_same_labels(bench, encoding, suffix):
    expected = bench.fill(2, BINARY[encoding], suffix=suffix)
    assert ("Thresholded" in bench.imports()) == (encoding == "smoothed")
    assert bench.labels() == expected


@pytest.mark.parametrize("index", [1, 255])
def test_palettes_are_read_as_indices(bench, index):
    expected = bench.fill(encode=lambda m: with_palette(m * index, [255] * 3 + [20, 0, 0] * 255))
    bench.imports()
    assert bench.labels() == expected


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_jpeg_masks_are_thresholded_and_the_import_says_so(bench, quality):
    expected = bench.fill(suffix=".jpg", quality=quality)
    assert "Thresholded 3 JPEG" in bench.imports()
    assert bench.labels() == expected


def test_jpeg_masks_of_class_indices_are_not_trusted(bench):
    bench.fill(encode=lambda m: m, suffix=".jpg")
    assert "JPEG has altered" in bench.refuses()


@pytest.mark.parametrize("blank", [lambda m: m * 0, lambda m: layers(m, 255, 255, 255, 0)])
def test_empty_masks_are_background_with_a_warning(bench, blank):
    bench.fill(encode=blank)
    assert "Warning: no mask holds instrument" in bench.imports()
    assert not np.any(list(bench.labels().values()))


@pytest.mark.parametrize(
    ("encode", "listed"),
    [
        (lambda m: parts(m, 10, 20, 30), "0, 10, 20, 30"),
        (lambda m: parts(m, 1, 2, 3), "0, 1, 2, 3"),
        (lambda m: parts(m, 128, 255), "0, 128, 255"),
        (lambda m: parts(m, 10, 255), "0, 10, 255"),
        (lambda m: parts(m, 240, 255), "0, 240, 255"),
        (lambda m: 255 - m * 255, "0, 255"),
        (lambda m: 1 - m, "0, 1"),
        (lambda m: m + 1, "1, 2"),
        (lambda m: layers(m, parts(m, 255, 0), parts(m, 0, 255), 0), "0, #00ff00, #ff0000"),
        (lambda m: layers(m, 255, 255 - m * 255, 255 - m * 255), "255, #ff0000"),
    ],
)
def test_doubtful_values_are_listed_with_an_example_that_works(bench, encode, listed):
    expected = bench.fill(encode=encode)
    message = bench.refuses()
    assert f"the values {listed}." in message
    bench.imports(*shlex.split(message.splitlines()[-1]))
    assert bench.labels() == expected


def test_inverted_jpeg_masks_are_mapped_after_thresholding(bench):
    expected = bench.fill(encode=lambda m: 255 - m * 255, suffix=".jpg")
    assert "inverted" in bench.refuses()
    bench.imports("--map", "0=instrument,255=background")
    assert bench.labels() == expected


def test_one_inverted_mask_is_pointed_out(bench):
    bench.fill()
    bench.save("masks/frame1.png", 255 - bench.scene()[1] * 255)
    assert "frame1.png. Check that none is inverted" in bench.imports()


def test_255_beside_a_class_index_is_never_guessed(bench):
    bench.fill(1, lambda m: np.where(cv2.dilate(m, np.ones((3, 3))) > m, 255, m).astype(np.uint8))
    assert "0, 1, 255" in bench.refuses()
    bench.imports("--map", "255=unlabelled")
    assert np.array_equal(bench.labels()["frame0.png"], Image.open(bench.masks / "frame0.png"))


def test_a_blank_255_mask_among_0_1_masks_is_never_guessed(bench):
    bench.fill(encode=lambda m: m)
    bench.save("masks/frame1.png", np.full((32, 48), 255, np.uint8))
    assert "frame1.png" in bench.refuses()


def test_class_indices_need_no_map(bench):
    bench.fill(1, lambda m: parts(m, 1, 2, 3))
    bench.imports("--classes", "background,shaft,wrist,claspers")
    assert bench.labels()["frame0.png"] == parts(bench.scene()[1], 1, 2, 3).tolist()


def test_a_range_merges_instances(bench):
    expected = bench.fill(encode=lambda m: parts(m, 1, 2, 3))
    bench.imports("--map", "1-254=instrument")
    assert bench.labels() == expected


def strokes(field):
    label = np.full((32, 48), field, np.uint8)
    label[5, 5:20], label[25, 3:40] = 1, 0
    return label


@pytest.mark.parametrize("field", [4, 255])
def test_scribbles_given_as_masks_get_an_example_that_keeps_their_strokes(bench, field):
    bench.fill(1, lambda _: strokes(field))
    assert "--annotation scribble" in bench.refuses("--map", f"{field}=unlabelled")
    bench.imports(*shlex.split(bench.refuses().splitlines()[-1]))
    assert bench.labels()["frame0.png"] == strokes(255).tolist()
    assert bench.site.frames[0].annotation == "scribble"


def test_scribbles_on_a_field_of_255_need_no_map(bench):
    bench.fill(1, lambda _: strokes(255))
    bench.imports("--annotation", "scribble")
    assert bench.labels()["frame0.png"] == strokes(255).tolist()


@pytest.mark.parametrize("encode", [lambda m: m, lambda m: m * 255, lambda m: 255 - m * 255])
def test_two_valued_scribbles_are_never_guessed(bench, encode):
    bench.fill(encode=encode)
    assert "--map" in bench.refuses("--annotation", "scribble")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--map 255", "cannot read '255'"),
        ("--map 9-1=instrument", "cannot read"),
        ("--map 255=instrumnet", "Did you mean 'instrument'"),
        ("--map 0-9=0 --map 5=1", "names 5 twice"),
        ("--map 7=instrument", "255 has no class"),
        ("--classes tool", "background first"),
        ("--classes tool,background", "background first"),
        ("--annotation scribbles", "Did you mean 'scribble'"),
        ("--split 70/10/10", "add up to 100"),
    ],
)
def test_bad_options_are_explained(bench, options, words):
    bench.fill(1)
    assert words in bench.refuses(*options.split())
