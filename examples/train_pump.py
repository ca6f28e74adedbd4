"""Trains a Keras model of a pump's head, from its speed and its flow as shares of the rated ones.
Converts it to pump.tflite, and to pump-int8.tflite with codes at both ends.

Needs tensorflow. Run it as `python examples/train_pump.py`.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

HERE = Path(__file__).parent


def main() -> None:
    keras.utils.set_random_seed(1)
    points = np.random.default_rng(1).random((8192, 2), np.float32)
    heads = 1.25 * points[:, 0] ** 2 - 0.25 * points[:, 1] ** 2
    layers = [keras.layers.Dense(16, activation) for activation in ("relu", "tanh")]
    model = keras.Sequential([keras.Input((2,), batch_size=1), *layers, keras.layers.Dense(1)])
    rate = keras.optimizers.schedules.CosineDecay(0.01, 32 * 100)
    model.compile(keras.optimizers.Adam(rate), "mse")
    model.fit(points, heads, batch_size=256, epochs=100, verbose=0)

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    (HERE / "pump.tflite").write_bytes(converter.convert())

    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([point[np.newaxis]] for point in points)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    (HERE / "pump-int8.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
