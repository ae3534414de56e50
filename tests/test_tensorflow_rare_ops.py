"""The ops that LiteRT has no operator for, against TensorFlow.

Most tests convert twice: with the shapes of their first inputs, and with all that differs between the inputs left open.
"""

import numpy as np
import pytest
import tensorflow as tf
from harness import LiteRT, check_function, convert, litesmith, operators, refusal, save_function, scratch

raw = tf.raw_ops
RNG = np.random.default_rng(0)
fixed_and_open = pytest.mark.parametrize("runs", [1, None], ids=["fixed", "open"])


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def uniform(*shape):
    return RNG.random(shape, np.float32)


def floats(*values):
    return np.array(values, np.float32)


def flat(results):
    """Names each tensor in a dict of nested results, and takes composite and complex ones apart."""
    named = {}
    for name, result in results.items():
        for index, x in enumerate(tf.nest.flatten(result, expand_composites=True)):
            named[f"{name}_{index}"] = tf.stack([tf.math.real(x), tf.math.imag(x)]) if x.dtype.is_complex else x
    return named


def check(function, inputs, runs=None, tolerance=2e-5):
    return check_function(lambda **given: flat(function(**given)), *inputs[:runs], tolerance=tolerance)


def never_empty(model):
    """Lengthens each axis of each result by one, since LiteRT's Python binding cannot return every empty tensor."""

    def lengthened(y):
        return tf.pad(y, [[0, 1]] * y.shape.rank) if y.shape.rank else y

    return lambda **inputs: {name: lengthened(y) for name, y in flat(model(**inputs)).items()}


def gradients(function, *sources):
    """The gradients of a loss in which every result has a weight of its own."""
    with tf.GradientTape() as tape:
        tape.watch(sources)
        y = function(*sources)
        loss = tf.reduce_sum(y * tf.reshape(tf.cos(tf.cast(tf.range(tf.size(y)), y.dtype)), tf.shape(y)))
    return [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, sources)]


def assert_close_to_doubles(functions, inputs, tolerance):
    """Compares each element with TensorFlow in float64. `functions` maps a name to a function and an absolute error."""
    specs = {name: tf.TensorSpec([None]) for name in inputs}
    folder, _ = save_function(lambda **given: {name: f(*given.values()) for name, (f, _) in functions.items()}, specs)
    got = LiteRT(convert(folder)).run(inputs)
    for name, (function, slack) in functions.items():
        want = function(*(tf.constant(x, tf.float64) for x in inputs.values()))
        want = tf.cast(want, tf.float32).numpy()
        np.testing.assert_allclose(got[name], want, rtol=tolerance, atol=max(slack, 1e-36), err_msg=name)


def signed(*parts):
    sizes = np.concatenate(parts).astype(np.float32)
    return np.concatenate([sizes, -sizes])


def test_elementary_functions_over_the_whole_range():
    names = "asin acos atan sinh cosh asinh acosh atanh log1p expm1 erfc ndtri".split()
    functions = {name: (getattr(tf.math, name), 0) for name in names}
    # In float64, TensorFlow's erfinv adds 1 first, and its erf of infinity is NaN. lgamma has zeros below 0.
    functions |= {"erfinv": (tf.math.erfinv, 1e-15), "lgamma": (tf.math.lgamma, 1e-6)}
    functions["erf"] = (lambda x: tf.math.erf(x if x.dtype == tf.float32 else np.clip(x, -9, 9)), 0)
    near_one = 1 + signed(np.geomspace(1e-7, 0.5, 40))
    x = signed(np.geomspace(1e-30, 1e30, 300), np.linspace(0, 12, 401), near_one, [88, np.inf, np.nan])
    assert_close_to_doubles(functions, {"x": x}, 1e-5)


def test_special_functions():
    special = tf.math.special
    waves = "bessel_j0 bessel_j1 fresnel_cos fresnel_sin".split()
    smooth = "bessel_i0 bessel_i1 bessel_i0e bessel_i1e dawsn spence".split()
    functions = {name: (getattr(special, name), 3e-6 * (name in waves)) for name in waves + smooth}
    functions |= {"tan": (tf.tan, 1e-6), "digamma": (tf.math.digamma, 1e-6), "expint": (special.expint, 1e-6)}
    for name in "k0 k1 k0e k1e y0 y1".split():
        functions[name] = (lambda x, name=name: getattr(special, f"bessel_{name}")(abs(x)), 1e-6 * (name[0] == "y"))
    x = signed(np.geomspace(1e-20, 1, 60), np.linspace(0, 40, 601), [np.nan])
    assert_close_to_doubles(functions, {"x": x}, 2e-5)


def test_functions_of_several_arguments():
    math = tf.math
    functions = {name: (getattr(math, name), 1e-7) for name in "igamma igammac zeta xlogy xlog1py xdivy".split()}
    functions["polygamma"] = (lambda a, x: math.polygamma(tf.floor(tf.minimum(a, 5)), x), 0)
    functions["betainc"] = (lambda a, x: math.betainc(a + 0.25, x + 0.25, (a * 3 + x) % 1.125), 1e-6)
    grid = np.meshgrid(floats(0, 0.125, 0.5, 1, 1.5, 2, 3, 7.25, 20), floats(0, 1 / 64, 0.375, 1, 2.5, 8, 21, 40))
    assert_close_to_doubles(functions, {"a": grid[0].ravel(), "x": grid[1].ravel()}, 5e-5)


def test_half_precision_is_computed_in_float32():
    check(
        lambda x: {"y": tf.cast(tf.math.lgamma(tf.cast(x, tf.half)), tf.float32)}, [{"x": uniform(9) * 9}], None, 2e-3
    )


@fixed_and_open
def test_fourier_transforms(runs):
    def model(x, y):
        z, signal = tf.complex(x, y), tf.signal
        results = {name: getattr(signal, name)(z) for name in "fft fft2d fft3d ifft ifft2d ifft3d".split()}
        for lengths in [None], [[1], [2], [7], [16], [20]], [[4, 8], [3, 10], [8, 5]], [[2, 4, 4], [3, 6, 9]]:
            for length in lengths:
                suffix = "" if length is None or len(length) == 1 else f"{len(length)}d"
                name = suffix + "_".join(map(str, length or []))
                results[f"rfft{name}"] = getattr(signal, f"rfft{suffix}")(x, length)
                results[f"irfft{name}"] = getattr(signal, f"irfft{suffix}")(z, length)
        return results

    check(model, [{"x": normal(*shape), "y": normal(*shape)} for shape in [(2, 5, 12), (3, 4, 7)]], runs)


def test_fourier_transforms_along_chosen_axes():
    x = normal(6, 2, 5)

    def model(x):
        z = raw.RFFTND(input=x, fft_length=[4, 7], axes=[2, 0])
        return flat({"z": z, "y": raw.IRFFTND(input=z, fft_length=[4, 7], axes=[2, 0])})

    # TensorFlow has these ops for the GPU alone.
    got = LiteRT(convert(save_function(model, {"x": tf.TensorSpec(x.shape)})[0])).run({"x": x})
    z = np.fft.rfftn(x, [4, 7], [2, 0])
    np.testing.assert_allclose(got["z_0"], [z.real, z.imag], atol=1e-5)
    np.testing.assert_allclose(got["y_0"], np.fft.irfftn(z, [4, 7], [2, 0]), atol=1e-5)


def test_long_fourier_transforms_stay_small():
    def model(x):
        spectra = {length: tf.signal.rfft(x, [length]) for length in (1031, 4096, 6000)}
        return {f"n{length}": [z, tf.signal.irfft(z * z, [length])] for length, z in spectra.items()}

    assert check(model, [{"x": normal(2, 5000)}]).stat().st_size < 1 << 20


@fixed_and_open
def test_audio_features_and_roll(runs):
    def model(x, shift):
        power = raw.AudioSpectrogram(input=x, window_size=100, stride=37, magnitude_squared=True)
        return {
            "magnitude": raw.AudioSpectrogram(input=x, window_size=64, stride=64),
            "mfcc": raw.Mfcc(
                spectrogram=power, sample_rate=16000, filterbank_channel_count=14, dct_coefficient_count=9
            ),
            "roll": [tf.roll(x, [5, -1, 1000], [0, -1, 0]), tf.roll(x, shift, 0), tf.roll(x, [1], [shift % 2])],
        }

    check(
        model, [{"x": normal(300, 2), "shift": np.int32(-7)}, {"x": normal(411, 3), "shift": np.int32(900)}], runs, 1e-4
    )


def boxes_on_a_grid(*shape):
    """Coarse corners, so that there are equal boxes, flipped ones, empty ones, and overlaps of exactly a half."""
    return RNG.integers(0, 5, (*shape, 4)).astype(np.float32) / 4


@fixed_and_open
def test_non_max_suppression(runs):
    def model(boxes, scores, limit, count):
        image, distinct = tf.image, scores + tf.cast(tf.range(tf.size(scores)), tf.float32) / 512
        common = {"boxes": boxes, "max_output_size": 12, "iou_threshold": 0.5, "pad_to_max_output_size": True}
        return {
            "fixed": [image.non_max_suppression(boxes, scores, 50, limit) for limit in (0.0, 0.5, 1.0)],
            "given": image.non_max_suppression(boxes, scores, count, limit, limit),
            "none": image.non_max_suppression(boxes, scores, 5, score_threshold=9.0),
            "v1": raw.NonMaxSuppression(boxes=boxes, scores=scores, max_output_size=7),
            "v4": raw.NonMaxSuppressionV4(scores=scores, score_threshold=0.6, **common),
            "v5": raw.NonMaxSuppressionV5(scores=distinct, score_threshold=0.3, soft_nms_sigma=limit, **common),
            "soft": image.non_max_suppression_with_scores(boxes, distinct - 0.3, 20, 0.3, soft_nms_sigma=0.4),
            "overlaps": image.non_max_suppression_overlaps(boxes[:, :1] + boxes[:, 1], scores, count, 1.0, 0.1),
        }

    def inputs(size, limit, count):
        scores = RNG.integers(0, 8, size).astype(np.float32) / 8
        scores[7::9] = np.nan
        return {"boxes": boxes_on_a_grid(size), "scores": scores, "limit": np.float32(limit), "count": np.int32(count)}

    cases = [inputs(40, 0.5, 9), inputs(25, 0, 100), inputs(3, 1, 2), inputs(0, 0.5, 4), inputs(5, 0.5, 0)]
    check(never_empty(model), cases, runs)


@fixed_and_open
def test_combined_non_max_suppression(runs):
    def model(boxes, scores):
        combined = tf.image.combined_non_max_suppression
        return {
            "shared": combined(boxes[:, :, :1] * 1.5, scores, 4, 10, 0.4, 0.7),
            "own": combined(boxes * 1.5, scores, 3, 100, 0.5, 0.2, pad_per_class=True, clip_boxes=False),
            "roomy": combined(boxes, scores, 50, 200),
        }

    shapes = [(2, 20, 3), (3, 9, 4)]
    check(model, [{"boxes": boxes_on_a_grid(*shape), "scores": uniform(*shape)} for shape in shapes], runs)


def pictures(channels=3):
    return [{"x": uniform(2, 9, 12, channels)}, {"x": uniform(1, 14, 5, channels)}]


@fixed_and_open
def test_resize_methods(runs):
    def model(x):
        results = {}
        for size in [4, 17], [1, 3]:
            for method in "bicubic area bilinear lanczos3 lanczos5 gaussian mitchellcubic".split():
                results[f"{method}{size[0]}"] = [tf.image.resize(x, size, method, antialias=a) for a in (False, True)]
            for aligned in False, True:
                ops = raw.ResizeBicubic, raw.ResizeArea
                results[f"old{aligned}{size[0]}"] = [op(images=x, size=size, align_corners=aligned) for op in ops]
        for kernel in "box", "lanczos1":
            mapping = {"scale": [0.7, 1.6], "translation": [1.5, -2.0]}
            results[kernel] = raw.ScaleAndTranslate(images=x, size=[8, 16], kernel_type=kernel, **mapping)
        results["bytes"] = tf.image.resize(tf.cast(x * 255, tf.uint8), tf.shape(x)[1:3] * 2, "bicubic")
        return results

    check(model, pictures(), runs)


@fixed_and_open
def test_crops_warps_and_colours(runs):
    def model(x):
        boxes = uniform(6, 4) * 1.4 - 0.2
        owners, offsets = tf.range(6) % tf.shape(x)[0], x[:, 0, 0, :2]
        results = {
            "hsv": [tf.image.rgb_to_hsv(tf.round(x * 3) / 3), tf.image.hsv_to_rgb(x)],
            "adjust": [tf.image.adjust_hue(x * 255, -0.3), tf.image.adjust_saturation(x, 1.7)],
            "contrast": tf.image.adjust_contrast(x, 0.6),
        }
        for flags in range(4):
            results[f"glimpse{flags}"] = tf.image.extract_glimpse(x, [4, 3], offsets, flags > 1, flags % 2 > 0, "zero")
        for method in "bilinear", "nearest":
            results[method] = [
                tf.image.crop_and_resize(x, boxes, owners, size, method, -1) for size in ([3, 5], [1, 2])
            ]
            for mode in "CONSTANT", "NEAREST", "REFLECT", "WRAP":
                results[method + mode] = raw.ImageProjectiveTransformV3(
                    images=x,
                    transforms=[[2.13, 0.71, -13.3, -0.93, 3.1, -6.21, 0.013, -0.007]],
                    output_shape=[11, 15],
                    fill_value=0.25,
                    interpolation=method.upper(),
                    fill_mode=mode,
                )
        return results

    check(model, pictures(), runs)


@fixed_and_open
def test_windows_over_pictures(runs):
    def model(x):
        results, coarse, shape = {}, tf.round(x * 4) - 9, normal(3, 2, 3)
        for padding in "SAME", "VALID":
            patches = [([1, 3, 2, 1], [1, 2, 1, 1], [1, 2, 3, 1]), ([1, 3, 4, 1], [1, 3, 4, 1], [1, 1, 1, 1])]
            results[f"patches{padding}"] = [tf.image.extract_patches(x, *sizes, padding) for sizes in patches]
            for batch in False, True:
                pooled = tf.nn.max_pool_with_argmax(coarse, [3, 2], 2, padding, include_batch_in_index=batch)
                results[f"argmax{padding}{batch}"] = pooled
            for op in tf.nn.dilation2d, tf.nn.erosion2d:
                results[op.__name__ + padding] = op(x, shape, [1, 2, 1, 1], padding, "NHWC", [1, 1, 2, 1])
        return results

    check(model, pictures(), runs)


@fixed_and_open
def test_windows_over_volumes(runs):
    def model(x):
        results, window, strides = {}, [1, 3, 2, 2, 1], [1, 2, 1, 3, 1]
        for padding in "SAME", "VALID":
            results[f"patches{padding}"] = tf.extract_volume_patches(x, window, strides, padding)
            for pool in tf.nn.max_pool3d, tf.nn.avg_pool3d:
                layer = lambda x, pool=pool, padding=padding: pool(x, window, strides, padding)  # noqa: E731
                results[pool.__name__ + padding] = [layer(x), gradients(layer, x)]
        results["conv"] = gradients(
            lambda x, w: tf.nn.conv3d(x, w, strides, "SAME"), x, tf.constant(normal(2, 3, 1, 2, 3))
        )
        return results

    check(model, [{"x": normal(2, 6, 4, 5, 2)}, {"x": normal(1, 3, 5, 7, 2)}], runs)


@fixed_and_open
def test_gradients_of_layers(runs):
    nn, margins = tf.nn, [[0, 0], [1, 2], [0, 1], [0, 0]]

    def batch_norm(x, w, is_training):
        statistics = {} if is_training else {"mean": w * 2, "variance": w * w}
        statistics = {name: tf.stop_gradient(value) for name, value in statistics.items()}
        return tf.compat.v1.nn.fused_batch_norm(x, w, -w, is_training=is_training, **statistics)[0]

    weighted = {
        "same": ((3, 2, 4, 5), lambda x, w: nn.conv2d(x, w, [2, 1], "SAME")),
        "explicit": ((3, 2, 4, 5), lambda x, w: nn.conv2d(x, w, 2, margins)),
        "dilated": ((2, 2, 4, 3), lambda x, w: nn.atrous_conv2d(x, w, 2, "VALID")),
        "depthwise": ((3, 2, 4, 2), lambda x, w: nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME")),
        "dilation": ((3, 2, 4), lambda x, w: nn.dilation2d(x, w, [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1])),
        "range": ((), lambda x, w: tf.quantization.fake_quant_with_min_max_vars(x - 0.5, -w * w / 9, 0.3, 4, True)),
        "ranges": ((4,), lambda x, w: tf.quantization.fake_quant_with_min_max_vars_per_channel(x, w * 0, w * w)),
        "bias": ((4,), nn.bias_add),
        "training": ((4,), lambda x, w: batch_norm(x, w, True)),
        "frozen": ((4,), lambda x, w: batch_norm(x, w, False)),
    }
    plain = {
        "max": lambda x: nn.max_pool2d(tf.nn.relu(x - 0.5), 3, 2, "SAME"),
        "argmax": lambda x: nn.max_pool_with_argmax(x, 2, 1, "VALID")[0],
        "average": lambda x: nn.avg_pool2d(x, 3, 2, "SAME"),
        "quantized": lambda x: tf.quantization.fake_quant_with_min_max_args(x - 0.5, -0.2, 0.3, 3),
        "lrn": lambda x: nn.lrn(x, 1, 2.0, 0.5, 0.75),
        "slice": lambda x: x[:, -1:1:-2, None, 2] + x[0, 0, 1:2, 1:2],
        "mirror": lambda x: tf.pad(x, margins, "REFLECT"),
        "entropy": lambda x: nn.softmax_cross_entropy_with_logits(nn.softmax(x * 3), x),
        "sparse": lambda x: nn.sparse_softmax_cross_entropy_with_logits(tf.argmin(x, -1), x) + nn.l2_loss(x),
    }
    for method in "bilinear", "nearest", "bicubic", "lanczos3":
        plain[method] = lambda x, method=method: tf.image.resize(x, [6, 16], method)
    for op in nn.relu, nn.relu6, nn.leaky_relu, nn.elu, nn.selu, nn.softplus, nn.softsign, tf.sigmoid, tf.tanh:
        plain[op.__name__] = lambda x, op=op: op(x * 14 - 7)
    for op in tf.sqrt, tf.math.rsqrt, tf.math.reciprocal:
        plain[op.__name__] = lambda x, op=op: op(x + 0.5)

    def model(x):
        results = {name: gradients(layer, x, tf.constant(normal(*shape))) for name, (shape, layer) in weighted.items()}
        return results | {name: gradients(layer, x) for name, layer in plain.items()}

    check(model, pictures(4), runs, 2e-4)


@pytest.mark.parametrize("sizes", [[3], [9], [4, 1, 7]], ids=["unrolled", "loop", "open"])
def test_linear_algebra(sizes):
    def model(a, b):
        linalg, eye = tf.linalg, tf.eye(tf.shape(a)[-1])
        definite, heavy = tf.matmul(a, a, transpose_b=True) + eye, a + 4 * eye
        values, vectors = linalg.eigh(a)
        bands = tf.stack([a[:, 0], a[:, -1] + 5, a[:, :, 0]], 1)
        results = {
            "inverse": [linalg.inv(a), linalg.solve(a, b, adjoint=True)],
            "determinant": [linalg.det(a), linalg.slogdet(a), linalg.det(a * 0), linalg.lu(a), linalg.logdet(definite)],
            "cholesky": [linalg.cholesky(definite), linalg.band_part(linalg.cholesky(-definite), -1, 0)],
            "complex": [linalg.inv(tf.complex(a, heavy)), linalg.solve(tf.complex(heavy, a), tf.complex(b, b), True)],
            "qr": linalg.qr(a),
            "eigen": [values, abs(vectors), linalg.eigvalsh(definite)],
            "tridiagonal": [linalg.tridiagonal_solve(bands, b), linalg.tridiagonal_matmul(bands, b)],
        }
        for lower in False, True:
            for adjoint in False, True:
                results[f"triangle{lower}{adjoint}"] = linalg.triangular_solve(heavy, b[0], lower, adjoint)
            results[f"banded{lower}"] = linalg.banded_triangular_solve(bands[:, :2] + 5, b, lower)
        return results

    check(model, [{"a": normal(2, size, size), "b": normal(2, size, 2)} for size in sizes], None, 3e-4)


@pytest.mark.parametrize("shape", [(8, 3), (2, 5)])
def test_oblong_matrices(shape):
    def model(a, b):
        linalg, flattened = tf.linalg, a[..., :1] * a[..., :1, :]
        values, left, right = linalg.svd(a)
        _, full_left, full_right = linalg.svd(flattened, full_matrices=True)
        return {
            "qr": [linalg.qr(a), linalg.qr(a, full_matrices=True)],
            "svd": [values, abs(left), abs(right), linalg.pinv(a), linalg.svd(a * 1e6, compute_uv=False)],
            "bases": [tf.matmul(basis, basis, transpose_a=True) for basis in (full_left, full_right)],
            "lstsq": [linalg.lstsq(a, b, 0.3), linalg.lstsq(a, b, fast=False), linalg.lstsq(flattened, b, fast=False)],
        }

    check(model, [{"a": normal(batch, *shape), "b": normal(batch, shape[0], 2)} for batch in (2, 1)], None, 2e-4)


def test_singular_values_of_any_shape():
    def model(a):
        return {"values": tf.linalg.svd(a, compute_uv=False), "inverse": tf.linalg.pinv(a)}

    check(model, [{"a": normal(*shape)} for shape in [(3, 7), (6, 2), (1, 1)]], None, 2e-4)


@fixed_and_open
def test_scanning_searching_and_counting(runs):
    def model(x):
        math, coarse = tf.math, tf.round(x * 2)
        bins, table = tf.cast(abs(coarse), tf.int32), tf.sort(coarse)
        ragged = tf.RaggedTensor.from_tensor(bins, padding=0)
        results = {
            "search": [tf.searchsorted(t, coarse, side) for side in ("left", "right") for t in (table, table[:, :5])],
            "buckets": [raw.Bucketize(input=values, boundaries=[-1.0, 0.0, 1.5]) for values in (coarse, bins)],
            "top": math.in_top_k(bins[:, 0], coarse, 9),
            "counts": [math.bincount(bins), math.bincount(bins, x, maxlength=3), math.bincount(bins, axis=-1)],
            "binary": math.bincount(bins, binary_output=True, minlength=9, axis=-1),
            "composite": [math.bincount(ragged, axis=-1), math.bincount(ragged.to_sparse(), axis=-1)],
            "histogram": tf.histogram_fixed_width(x, [-1.0, 2.0], 7),
            "order": tf.argsort(coarse, stable=True),
        }
        for flags in range(4):
            options = {"axis": flags % 2, "exclusive": flags > 1, "reverse": flags % 3 == 0}
            results[f"scan{flags}"] = [math.cumprod(x / 4 + 1, **options), math.cumulative_logsumexp(x * 50, **options)]
        return results

    check(model, [{"x": normal(3, 45)}, {"x": normal(4, 6)}], runs)


@fixed_and_open
def test_ctc_decoders(runs):
    def model(x, lengths):
        beam = tf.compat.v1.nn.ctc_beam_search_decoder
        return {
            "greedy": [tf.nn.ctc_greedy_decoder(x, lengths), tf.nn.ctc_greedy_decoder(x, lengths, False, 0)],
            "blank": tf.sparse.to_dense(tf.nn.ctc_greedy_decoder(x + [0, 0, 0, 0, 99], lengths)[0][0]),
            "narrow": [beam(x, lengths, width, 1, False) for width in (1, 3)],
            "wide": [beam(x, lengths, 8, 3, True), beam(x, lengths, 100, 2, False)],
        }

    lengths = [np.array([20, 7, 1, 18, 20, 20, 13, 19], np.int32), np.array([6, 9], np.int32)]
    check(model, [{"x": normal(max(each), len(each), 5) * 2, "lengths": each} for each in lengths], runs)


@fixed_and_open
def test_ctc_loss(runs):
    def model(x, labels, lengths):
        labels = tf.sparse.from_dense(labels)
        given = {"labels_indices": labels.indices, "labels_values": labels.values - 1, "sequence_length": lengths}
        given |= {"inputs": x, "ignore_longer_outputs_than_inputs": True}
        return {
            f"{collapse}{merge}": raw.CTCLoss(preprocess_collapse_repeated=collapse, ctc_merge_repeated=merge, **given)
            for collapse, merge in [(False, True), (True, False), (False, False)]
        }

    first = {"labels": np.int32([[1, 1, 3], [2, 0, 0], [1, 2, 3], [3, 3, 0]]), "lengths": np.int32([9, 4, 2, 2])}
    second = {"labels": np.int32([[2, 0], [3, 1]]), "lengths": np.int32([3, 2])}
    check(model, [first | {"x": normal(9, 4, 4)}, second | {"x": normal(3, 2, 4)}], runs)


@fixed_and_open
def test_ragged_tensors(runs):
    def model(x, lengths):
        rows = tf.RaggedTensor.from_row_lengths(x, lengths)
        by_ids = tf.RaggedTensor.from_value_rowids(x[:, 0], rows.value_rowids(), rows.nrows())
        nested = tf.RaggedTensor.from_row_splits(rows, tf.stack([0, 1, 1, rows.nrows()]))
        return {
            "dense": [
                rows.to_tensor(),
                rows.to_tensor([7.0, 8.0], shape=[6, 2, 2]),
                by_ids.to_tensor(-1),
                nested.to_tensor(),
            ],
            "sparse": [by_ids.to_sparse(), nested.to_sparse()],
            "gather": [tf.gather(rows, [[2, 0], [1, 1]]), tf.gather(nested, [2, 2, 0]), rows[:, 1:]],
            "range": [tf.ragged.range(lengths), tf.ragged.range(x[:, 0], 1.0, x[:, 1] + tf.sign(x[:, 1]) / 4)],
            "reduce": [tf.reduce_sum(rows, 1), tf.reduce_max(by_ids, 0), tf.concat([rows, rows], 1)],
        }

    lengths = [np.array([3, 0, 4, 1], np.int64), np.array([0, 2, 1, 0, 0], np.int64)]
    check(model, [{"x": normal(sum(each), 2), "lengths": each} for each in lengths], runs)


@fixed_and_open
def test_sparse_tensors(runs):
    def model(x):
        sparse, mask = tf.sparse, tf.cast(tf.range(tf.shape(x)[0]) != 1, tf.float32)[:, None]
        a, b = sparse.from_dense(tf.nn.relu(x) * mask), sparse.from_dense(tf.nn.relu(x[::-1]))
        ids, rows = a.with_values(a.indices[:, 1]), a.indices[:, 0]
        table = tf.transpose(x)
        results = {
            "dense": [sparse.to_dense(a, -1.0), sparse.to_dense(sparse.slice(a, [1, 0], [1, 3]))],
            "layout": [sparse.transpose(a), sparse.reshape(a, [-1, 2]), sparse.slice(a, [1, 2], [9, 3])],
            "parts": [sparse.concat(1, [a, b]), sparse.split(a, 3, axis=-1)],
            "filled": [sparse.fill_empty_rows(a, 9.0), sparse.fill_empty_rows(sparse.slice(a, [1, 0], [1, 3]), 9.0)],
            "product": [sparse.sparse_dense_matmul(a, table), sparse.sparse_dense_matmul(a, table, True, True)],
            "arithmetic": [sparse.add(a, b, 0.5), sparse.add(a, x), sparse.minimum(a, b), a * x[0], a / x[:, :1]],
            "reduce": [sparse.reduce_sum(a, 1), sparse.reduce_max(a, 0, True, True), sparse.reduce_sum(a)],
            "softmax": sparse.softmax(a),
            "lookup": tf.nn.safe_embedding_lookup_sparse(table, ids, combiner="sqrtn"),
        }
        for op in sparse.segment_sum, sparse.segment_mean, sparse.segment_sqrt_n:
            results[op.__name__] = [
                op(table, ids.values, rows, 9),
                gradients(lambda table, op=op: op(table, ids.values, rows), table),
            ]
        return results

    check(model, [{"x": normal(4, 8)}, {"x": normal(5, 4)}], runs)


@fixed_and_open
def test_fused_cells(runs):
    def model(x):
        state, steps = x[0, :, :2], tf.shape(x, tf.int64)[0]
        weights = {"w": normal(5, 8), "b": normal(8), "wci": normal(2), "wcf": normal(2), "wco": normal(2)}
        weights |= {"cs_prev": state * 5, "h_prev": state}
        gru = {"w_ru": normal(5, 4), "w_c": normal(5, 2), "b_ru": normal(4), "b_c": normal(2)}
        return {
            "cell": raw.LSTMBlockCell(x=x[1], use_peephole=True, **weights),
            "v1": raw.BlockLSTM(seq_len_max=steps, x=x, **weights),
            "v2": raw.BlockLSTMV2(seq_len_max=steps - 1, x=x, use_peephole=True, **weights).h,
            "gru": raw.GRUBlockCell(x=x[1], h_prev=state, **gru),
        }

    check(model, [{"x": normal(8, 2, 3)}, {"x": normal(3, 1, 3)}], runs)


def test_nothing_to_work_on():
    def model(x, boxes):
        pictures = tf.reshape(x, [1, 3, 4, 1])
        sparse = tf.sparse.from_dense(boxes)
        return {
            "crops": tf.image.crop_and_resize(pictures, boxes, tf.zeros(tf.shape(boxes)[:1], tf.int32), [2, 2]),
            "combined": tf.image.combined_non_max_suppression(boxes[None, :, None], boxes[None], 3, 5),
            "inverse": tf.linalg.inv(tf.reshape(boxes, [-1, 2, 2])),
            "spectrum": [tf.signal.rfft(boxes), tf.signal.irfft(tf.signal.rfft(boxes, [6]))],
            "counts": tf.math.bincount(tf.cast(boxes * 3, tf.int32), minlength=2),
            "rows": [tf.RaggedTensor.from_tensor(boxes).to_tensor(), tf.sparse.to_dense(tf.sparse.transpose(sparse))],
            "scan": [tf.math.cumprod(boxes), tf.roll(boxes, 1, 0), tf.searchsorted(tf.sort(boxes[:, 0]), x)],
        }

    check(never_empty(model), [{"x": uniform(12), "boxes": uniform(count, 4)} for count in (2, 0, 1)], None, 2e-4)


def test_a_power_of_two_uses_the_builtin_transform():
    path = check(lambda x: {"y": abs(tf.signal.rfft(x, [64]))}, [{"x": normal(3, 50)}])
    assert operators(path)["RFFT2D"] == 1


def test_singular_vectors_come_with_a_warning():
    folder, _ = save_function(lambda x: {"y": tf.linalg.svd(x)[1]}, {"x": tf.TensorSpec([2, 2])})
    assert "other signs" in litesmith("convert", folder, "-o", scratch() / "model.tflite").stderr


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: abs(tf.linalg.det(tf.complex(x, x))), "real numbers"),
        (lambda x: raw.MatrixSolveLs(matrix=x, rhs=x, l2_regularizer=0), "number of rows"),
        (lambda x: tf.image.extract_glimpse(x[None, :, :, None], [2, 2], [[0.0, 0.0]]), "noise='zero'"),
    ],
)
def test_refusals_say_why(function, reason):
    folder, _ = save_function(lambda x: {"y": function(x)}, {"x": tf.TensorSpec([None, 3])})
    assert reason in refusal(folder)
