"""Trains a small neural network to read scikit-learn's 1,797 handwritten digits."""

import json
import os
from pathlib import Path

import joblib
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

images, digits = load_digits(return_X_y=True)
train_images, test_images, train_digits, test_digits = train_test_split(images / 16, digits, random_state=0)
model = MLPClassifier(hidden_layer_sizes=64, learning_rate_init=float(os.environ["LR"]), random_state=0)
for epoch in range(1, 41):
    model.partial_fit(train_images, train_digits, classes=range(10))
    if epoch % 10 == 0:
        print(f"epoch {epoch}: loss {model.loss_:.3f}", flush=True)

output = Path(os.environ["OUTPUT_DIR"])
joblib.dump(model, output / "model.joblib")
(output / "metrics.json").write_text(json.dumps({"accuracy": round(model.score(test_images, test_digits), 4)}) + "\n")
