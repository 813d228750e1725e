"""Fits y = 3x + 2 on whatever device TensorFlow finds."""

import tensorflow as tf

print("GPUs:", tf.config.list_physical_devices("GPU"))
x = tf.random.normal([4096, 1])
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, 3 * x + 2, epochs=5, verbose=2)
print("slope and offset:", [weight.item() for weight in model.get_weights()])
