"""Makes a small model with state, and records what TensorFlow gives for a series of calls. Needs tensorflow."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

HERE = Path(__file__).resolve().parent
RANDOM = np.random.default_rng(0)
FEATURES, UNITS = 3, 4


class Stream(tf.Module):  # type: ignore[misc]
    """A recurrent cell whose memory lasts from one chunk of frames to the next."""

    def __init__(self) -> None:
        self.weights = tf.Variable(RANDOM.normal(0, 0.5, (FEATURES + UNITS, UNITS)).astype(np.float32))
        self.memory = tf.Variable(tf.zeros([1, UNITS]))
        self.frames_seen = tf.Variable(0)

    def step(self, frames: tf.Tensor) -> dict[str, tf.Tensor]:
        def advance(index: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return index + 1, tf.tanh(tf.concat([frames[index][None], memory], 1) @ self.weights)

        count = tf.shape(frames)[0]
        _, memory = tf.while_loop(lambda index, _: index < count, advance, (0, self.memory.read_value()))
        return {"memory": self.memory.assign(memory), "frames_seen": self.frames_seen.assign_add(count)}

    def forget(self, share: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"memory": self.memory.assign(self.memory * (1 - share))}


def main() -> None:
    model = Stream()
    specs = {"step": tf.TensorSpec([None, FEATURES], name="frames"), "forget": tf.TensorSpec([], name="share")}
    traced = {key: tf.function(getattr(model, key), autograph=False) for key in specs}
    signatures = {key: traced[key].get_concrete_function(spec) for key, spec in specs.items()}
    tf.saved_model.save(model, str(HERE / "saved_model"), signatures)

    runs = []
    for index, length in enumerate([2, 5, None, 1]):
        key, array = ("step", RANDOM.normal(size=(length, FEATURES))) if length else ("forget", np.array(0.75))
        inputs = {specs[key].name: array.astype(np.float32)}
        np.savez(HERE / f"{index}.in.npz", **inputs)
        np.savez(HERE / f"{index}.out.npz", **signatures[key](**inputs))
        runs.append({"signature": key, "inputs": f"{index}.in.npz", "expected": f"{index}.out.npz"})
    case = {"model": "saved_model", "args": [], "tolerance": 1e-5, "runs": runs}
    (HERE / "case.json").write_text(json.dumps(case, indent=2) + "\n")


if __name__ == "__main__":
    main()
