"""Trains the included model: a small convolutional network that reads 8x8 pictures of digits.

The data is Optical Recognition of Handwritten Digits (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository), as
scikit-learn ships it. Needs tensorflow and scikit-learn.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

HERE = Path(__file__).resolve().parent
HELD_OUT = 300
SAMPLES = 100


def network() -> keras.Model:
    picture = keras.Input((8, 8, 1))
    x = picture
    for filters, stride in ((16, 1), (32, 2)):
        x = keras.layers.Conv2D(filters, 3, stride, "same", use_bias=False)(x)
        x = keras.layers.BatchNormalization(momentum=0.9)(x)
        x = keras.layers.ReLU()(x)
    x = keras.layers.Flatten()(x)
    return keras.Model(picture, keras.layers.Dense(10, activation="softmax")(x))


def main() -> None:
    keras.utils.set_random_seed(0)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    pictures = (digits.images[order, ..., None] / 16).astype(np.float32)
    labels = digits.target[order]

    model = network()
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(pictures[HELD_OUT:], labels[HELD_OUT:], epochs=12, verbose=0)
    print("held-out accuracy:", model.evaluate(pictures[:HELD_OUT], labels[:HELD_OUT], verbose=0)[1])

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serve",
        lambda picture: {"probabilities": model(picture)},
        [tf.TensorSpec((None, 8, 8, 1), tf.float32, "picture")],
    )
    archive.write_out(str(HERE / "saved_model"), verbose=False)
    np.savez_compressed(HERE / "pictures.npz", picture=pictures[:SAMPLES])
    np.savez_compressed(HERE / "probabilities.npz", probabilities=model(pictures[:SAMPLES]).numpy())
    np.savetxt(HERE / "digits.txt", labels[None, :SAMPLES], fmt="%d")


if __name__ == "__main__":
    main()
