"""SavedModels that mix a network with plain TensorFlow ops: signal processing, state, post-processing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from zoo import data, networks
from zoo.case import DEFAULT_SIGNATURE, Case

Outputs = dict[str, tf.Tensor]


def _export(case: Case, network: keras.Model, serve: Callable[..., Outputs], spec: tf.TensorSpec) -> None:
    archive = keras.export.ExportArchive()
    archive.track(network)
    archive.add_endpoint(DEFAULT_SIGNATURE, serve, [spec])
    archive.write_out(case.model_path("saved_model"), verbose=False)


def _normalised(x: Any) -> Any:
    return layers.ReLU(6.0)(layers.BatchNormalization()(x))


def _separable(x: Any, filters: int, stride: int = 1) -> Any:
    x = _normalised(layers.DepthwiseConv2D(3, stride, "same", use_bias=False)(x))
    return _normalised(layers.Conv2D(filters, 1, use_bias=False)(x))


def _log_mel(audio: tf.Tensor) -> tf.Tensor:
    magnitudes = tf.abs(tf.signal.stft(audio, frame_length=480, frame_step=320, fft_length=512))
    filters = tf.signal.linear_to_mel_weight_matrix(40, 257, data.SAMPLE_RATE, 20.0, 7600.0)
    return tf.math.log(tf.tensordot(magnitudes, filters, 1) + 1e-6)[..., None]


def keyword_spotter(case: Case) -> None:
    """A DS-CNN that takes one second of raw audio."""
    clips = np.stack([data.voice(case.rng, 1) for _ in range(18)])
    features = keras.Input((49, 40, 1))
    x = _normalised(layers.Conv2D(64, (10, 4), 2, "same")(features))
    for _ in range(4):
        x = _separable(x, 64)
    network = keras.Model(features, layers.Dense(12)(layers.Flatten()(layers.AveragePooling2D((25, 20))(x))))
    networks.enliven(network, case.rng, _log_mel(clips[2:]))

    def serve(audio: tf.Tensor) -> Outputs:
        return {"logits": network(_log_mel(audio))}

    _export(case, network, serve, tf.TensorSpec((1, data.SAMPLE_RATE), name="audio"))
    case.play_saved_model({"audio": clip} for clip in data.batches(clips, (1, 1)))


class Streaming(tf.Module):
    """Causal convolutions and a GRU that take four frames at a time and remember the rest."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()

        def weights(*shape: int) -> tf.Variable:
            return tf.Variable(networks.random_weights(rng, shape, 100 if len(shape) == 1 else None))

        self.convolutions = [(weights(5, width, 64), weights(64)) for width in (40, 64)]
        self.input_kernel, self.state_kernel, self.bias = weights(64, 192), weights(64, 192), weights(192)
        self.head = weights(64, 12)
        self.histories = [tf.Variable(tf.zeros((1, 4, width)), trainable=False) for width in (40, 64)]
        self.state = tf.Variable(tf.zeros((1, 64)), trainable=False)
        self.seen = tf.Variable(0, trainable=False)

    @tf.function(input_signature=[tf.TensorSpec((1, 4, 40), name="frames")])
    def step(self, frames: tf.Tensor) -> Outputs:
        x = frames
        for history, (kernel, bias) in zip(self.histories, self.convolutions, strict=True):
            window = tf.concat([history, x], 1)
            history.assign(window[:, -4:])
            x = tf.nn.relu(tf.nn.conv1d(window, kernel, 1, "VALID") + bias)
        state = self.state.read_value()
        for frame in tf.unstack(x, axis=1):
            new = tf.split(frame @ self.input_kernel + self.bias, 3, 1)
            old = tf.split(state @ self.state_kernel, 3, 1)
            keep, recall = tf.sigmoid(new[0] + old[0]), tf.sigmoid(new[1] + old[1])
            state = keep * state + (1 - keep) * tf.tanh(new[2] + recall * old[2])
        self.state.assign(state)
        return {"logits": state @ self.head, "seen": self.seen.assign_add(4)}

    @tf.function(input_signature=[tf.TensorSpec((1, 64), name="state")])
    def reset(self, state: tf.Tensor) -> Outputs:
        """Start a new stream from `state`, and return the state that the old one ended in."""
        previous = self.state.read_value()
        self.state.assign(state)
        for variable in (*self.histories, self.seen):
            variable.assign(tf.zeros_like(variable))
        return {"previous": previous}


def streaming(case: Case) -> None:
    module = Streaming(case.rng)
    tf.saved_model.save(module, case.model_path("saved_model"), {"step": module.step, "reset": module.reset})
    a, b = (("step", {"frames": frames}) for frames in case.rng.standard_normal((2, 1, 4, 40), np.float32))
    reset = ("reset", {"state": case.rng.uniform(-1, 1, (1, 64)).astype(np.float32)})
    case.play_saved_model([a, a, b, reset, a, b, reset, b])


def _anchors(grids: list[int]) -> np.ndarray:
    """Three boxes per cell, each as centre y, centre x, height and width."""
    boxes = [
        ((y + 0.5) / grid, (x + 0.5) / grid, 4 / grid * aspect, 4 / grid / aspect)
        for grid in grids
        for y, x in np.ndindex(grid, grid)
        for aspect in (0.7, 1.0, 1.4)
    ]
    return np.array(boxes, np.float32)


def detector(case: Case) -> None:
    """An SSD that takes bytes, decodes its boxes and suppresses overlaps. The number of results varies."""
    images = np.round(255 * data.photos(case.rng, 16, 192)).astype(np.uint8)
    pixels = keras.Input((192, 192, 3))
    x = _separable(_normalised(layers.Conv2D(16, 3, 2, "same")(pixels)), 32, 2)
    heads = []
    for filters in (64, 128, 256):
        x = _separable(_separable(x, filters, 2), filters)
        heads.append(layers.Reshape((-1, 4 + 10))(layers.Conv2D(3 * (4 + 10), 3, padding="same")(x)))
    network = keras.Model(pixels, layers.Concatenate(1)(heads))
    networks.enliven(network, case.rng, images[6:] / np.float32(127.5) - 1)
    anchors = _anchors([24, 12, 6])

    def serve(image: tf.Tensor) -> Outputs:
        raw = network(tf.cast(image, tf.float32) / 127.5 - 1)[0]
        centres = raw[:, :2] * 0.1 * anchors[:, 2:] + anchors[:, :2]
        sizes = tf.exp(raw[:, 2:4] * 0.2) * anchors[:, 2:]
        boxes = tf.clip_by_value(tf.concat([centres - sizes / 2, centres + sizes / 2], 1), 0, 1)
        probabilities = tf.sigmoid(raw[:, 4:] - 3)
        scores, classes = tf.reduce_max(probabilities, 1), tf.argmax(probabilities, 1, tf.int32)
        kept = tf.image.non_max_suppression(boxes, scores, 20, iou_threshold=0.45, score_threshold=0.5)
        return {"boxes": tf.gather(boxes, kept), "scores": tf.gather(scores, kept), "classes": tf.gather(classes, kept)}

    _export(case, network, serve, tf.TensorSpec((1, 192, 192, 3), tf.uint8, "image"))
    case.play_saved_model({"image": image} for image in data.batches(images, [1] * 6))
