import horovod.tensorflow as hvd
import tensorflow as tf
import timing

options = timing.options()
hvd.init()
tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[hvd.local_rank()], "GPU")
images = tf.random.uniform([options.batch_size, 224, 224, 3])
labels = tf.random.uniform([options.batch_size], maxval=1000, dtype=tf.int64)
model = tf.keras.applications.ResNet50(weights=None)
hvd.broadcast_variables(model.variables, root_rank=0)
optimizer = tf.keras.optimizers.SGD(0.01)


@tf.function
def train() -> tf.Tensor:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(labels, model(images, training=True)))
    gradients = hvd.DistributedGradientTape(tape).gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))  # noqa: B905 (the image has Python 3.8)
    return loss


timing.report(lambda: float(train()), options, hvd.rank(), hvd.size())
