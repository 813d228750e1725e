import horovod.tensorflow as hvd
import tensorflow as tf
import timing

options = timing.options()
hvd.init()
images = tf.random.uniform([options.batch_size, 224, 224, 3])
labels = tf.random.uniform([options.batch_size], maxval=1000, dtype=tf.int64)
model = tf.keras.applications.ResNet50(weights=None)
loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(labels, model(images, training=True)))
train = hvd.DistributedOptimizer(tf.train.GradientDescentOptimizer(0.01)).minimize(loss)

own_gpu = tf.GPUOptions(visible_device_list=str(hvd.local_rank()))
with tf.Session(config=tf.ConfigProto(gpu_options=own_gpu)) as session:
    session.run(tf.global_variables_initializer())
    session.run(hvd.broadcast_global_variables(0))
    timing.report(lambda: session.run([loss, train])[0], options, hvd.rank(), hvd.size())
