"""Multiplies matrices, and says on which device."""

import tensorflow as tf

matrix = tf.random.uniform([1024, 1024])
print("GPUs:", tf.config.list_physical_devices("GPU"))
print("The product was computed on", (matrix @ matrix).device)
