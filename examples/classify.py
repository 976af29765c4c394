"""Convert the example model through the Python API, and classify eight pictures with the result."""

from pathlib import Path

import numpy as np

import netrans

HERE = Path(__file__).parent
CLASSES = ("circle", "square", "triangle", "cross")

pictures = np.load(HERE / "shapes_inputs.npz")["image"]
model = netrans.convert(HERE / "shapes.pb", inputs={"image": pictures.shape})
(probabilities,) = model.run([pictures])

labels = (HERE / "shapes_labels.txt").read_text().split()
for label, row in zip(labels, probabilities, strict=True):
    print(f"a {label} is seen as a {CLASSES[row.argmax()]} ({row.max():.1%})")
