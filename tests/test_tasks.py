"""Task metadata, as MediaPipe reads it."""

import json
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from harness import DIGITS, LiteRT, assert_agrees, convert, detection_marker, litesmith, refusal, save_function, scratch

try:
    import mediapipe as mp
    from mediapipe.tasks.python import BaseOptions, vision
except ImportError as error:
    pytest.skip(f"MediaPipe does not load here: {error}", allow_module_level=True)

NAMES = "zero one two three four five six seven eight nine".split()
PICTURES = np.load(DIGITS / "pictures.npz")["picture"]
TRUTH = [NAMES[int(digit)] for digit in (DIGITS / "digits.txt").read_text().split()]
PIXELS = np.round(PICTURES * 255).astype(np.uint8)
MEAN, STD = np.float32([120, 100, 30]), np.float32([60, 80, 250])
CLASSIFY = ("--task", "image-classifier")


def text_file(contents):
    path = scratch() / "labels.txt"
    path.write_bytes(contents.encode())
    return path


LABELS = text_file("\n".join(NAMES))


def in_uint8(samples):
    path = scratch() / "samples.npz"
    np.savez(path, samples.astype(np.float32))
    return "--quantize", "int8", "--calibration", path, "--io-type", "uint8"


def image(pixels):
    return mp.Image(mp.ImageFormat.SRGB, np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3))))


def classify(model, pictures):
    options = vision.ImageClassifierOptions(BaseOptions(model_asset_path=str(model)), max_results=1)
    with vision.ImageClassifier.create_from_options(options) as classifier:
        return [classifier.classify(image(pixels)).classifications[0].categories[0] for pixels in pictures]


def assert_reads_digits(model):
    labels = [category.category_name for category in classify(model, PIXELS)]
    assert np.mean(np.array(labels) == TRUTH) >= 0.95


def colour_model(to_gray):
    digits = tf.saved_model.load(str(DIGITS / "saved_model"))
    spec = {"picture": tf.TensorSpec([None, 8, 8, 3])}
    return save_function(lambda picture: digits.signatures["serve"](picture=to_gray(picture)), spec, digits)[0]


@pytest.fixture(scope="module")
def centred():
    """Takes pixels from -1 to 1."""
    return colour_model(lambda x: tf.reduce_mean(x, -1, keepdims=True) / 2 + 0.5)


def test_a_float_classifier_gives_the_right_labels(centred):
    assert_reads_digits(convert(centred, *CLASSIFY, "--labels", LABELS, "--normalize", "127.5,127.5"))


def test_a_uint8_classifier_takes_pixels_whatever_calibration_saw(centred):
    too_wide = np.repeat(PICTURES * 2 - 1, 3, -1) * np.linspace(1, 3, len(PICTURES)).reshape(-1, 1, 1, 1)
    model = convert(centred, *CLASSIFY, "--labels", LABELS, "--normalize", "127.5,127.5", *in_uint8(too_wide))
    assert LiteRT(model).get_input_details()[0]["quantization"] == (pytest.approx(1 / 127.5), 128)
    assert_reads_digits(model)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_each_channel_may_have_its_own_normalization(is_quantized):
    kernel = (STD / 255 / 3).reshape(1, 1, 3, 1)
    source = colour_model(lambda x: tf.nn.conv2d(x, kernel, 1, "VALID") + MEAN.mean() / 255)
    flags = in_uint8((PIXELS - MEAN) / STD) if is_quantized else ()
    assert_reads_digits(convert(source, *CLASSIFY, "--labels", LABELS, "--normalize", "120/100/30,60/80/250", *flags))


def test_an_existing_file_gets_metadata_that_inspect_shows_and_can_be_replaced(centred):
    first = convert(convert(centred), *CLASSIFY, "--labels", text_file("\n".join("abcdefghij")), "--normalize", "0,1")
    with zipfile.ZipFile(first, "a") as archive:
        archive.writestr("licence.txt", "free")
    model = convert(first, *CLASSIFY, "--labels", LABELS, "--normalize", "127.5,127.5")
    assert_reads_digits(model)
    assert sorted(zipfile.ZipFile(model).namelist()) == ["labels.txt", "licence.txt"]
    task = json.loads(litesmith("inspect", model, "--json").stdout)["task"]
    assert (task["name"], task["inputs"][0]["mean"], task["outputs"][0]["labels"]) == (CLASSIFY[1], [127.5], NAMES)
    assert "score: 10 labels (zero, one, two, three, ...)" in litesmith("inspect", model).stdout


def test_how_the_labels_were_saved_makes_no_difference(centred):
    def model(contents):
        return convert(centred, *CLASSIFY, "--labels", text_file(contents), "--normalize", "0,255")

    assert model("\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n").read_bytes() == model("\n".join(NAMES)).read_bytes()


def plain_model(shape, outputs=("scores",)):
    def function(x):
        return {name: tf.reshape(x, [1, -1])[:, :10] * (index + 2.0) for index, name in enumerate(outputs)}

    return save_function(function, {"x": tf.TensorSpec(shape)})[0]


@pytest.mark.parametrize(
    ("shape", "outputs", "advice"),
    [
        ([1, 3, 8, 8], ["scores"], "--channels-last x"),
        ([None, None, None, 3], ["scores"], "--input x=1xHEIGHTxWIDTHx3"),
        ([1, 64], ["scores"], "[1, height, width, 3]"),
        ([1, 8, 8, 1], ["scores"], "RGB pictures"),
        ([1, 8, 8, 3], ["age", "mood"], "--output age"),
    ],
)
def test_an_interface_that_the_task_rejects_is_refused_with_the_flag(shape, outputs, advice):
    assert advice in refusal(plain_model(shape, outputs), *CLASSIFY, "--normalize", "0,1")


def test_wrong_flags_are_refused_with_the_right_ones(centred):
    digits, scaled = centred, (*CLASSIFY, "--normalize", "0,255")
    assert "10 classes, and `--labels` has 9" in refusal(digits, *scaled, "--labels", text_file("\n".join(NAMES[1:])))
    assert "--io-type uint8" in refusal(digits, *scaled, *in_uint8(np.repeat(PICTURES, 3, -1))[:-1], "int8")
    assert "--normalize 0,255" in refusal(digits, *CLASSIFY)
    assert "--task" in refusal(digits, "--labels", LABELS)
    assert "without `--task`" in refusal(digits, *CLASSIFY, "--normalize", "1/2/3,4", "--verify")
    assert "a detector gives boxes" in refusal(digits, "--task", "object-detector", "--normalize", "0,255")


@pytest.fixture(scope="module")
def detector():
    """Has one anchor for each quarter of the picture, and calls it red or green."""
    marker = detection_marker(4)

    def program(picture):
        anchors = tf.constant([[y, x, 0.5, 0.25] for y in (0.25, 0.75) for x in (0.25, 0.75)])
        scores = tf.nn.conv2d(picture, np.tile(np.eye(3, 2, dtype="f") / 64, (8, 8, 1, 1)), 8, "VALID")
        return dict(zip("dcba", marker(tf.zeros([1, 4, 4]), tf.reshape(scores, [1, 4, 2]), anchors), strict=True))

    return save_function(program, {"picture": tf.TensorSpec([1, 16, 16, 3])})[0]


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_detector_gives_labelled_boxes(detector, is_quantized):
    pixels = np.zeros([16, 16, 3], np.uint8)
    pixels[:8, 8:, 0], pixels[8:, :8, 1] = 230, 153
    flags = in_uint8(np.stack([pixels / 255, np.ones_like(pixels)])) if is_quantized else ()
    labels = text_file("red\ngreen")
    model = convert(detector, "--task", "object-detector", "--labels", labels, "--normalize", "0,255", *flags)
    options = vision.ObjectDetectorOptions(BaseOptions(model_asset_path=str(model)), score_threshold=0.3)
    with vision.ObjectDetector.create_from_options(options) as consumer:
        found = consumer.detect(image(pixels)).detections
    boxes = [(box.origin_x, box.origin_y, box.width, box.height) for box in (each.bounding_box for each in found)]
    assert boxes == [(10, 0, 4, 8), (2, 8, 4, 8)]
    assert [each.categories[0].category_name for each in found] == ["red", "green"]
    assert_agrees([float(each.categories[0].score) for each in found], [0.9, 0.6], 0.01)


def test_a_detector_has_no_label_for_the_background(detector):
    flags = ("--task", "object-detector", "--normalize", "0,255", "--labels", text_file("none\nred\ngreen"))
    assert "the background has none" in refusal(detector, *flags)
