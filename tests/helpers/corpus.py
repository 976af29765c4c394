"""Reference cases: a model, its inputs, and TensorFlow's results.

A spread of them is in tests/corpus. The whole corpus, in ../shared, is not part of the repository.
"""

import json
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "corpus"
OWN = Path(__file__).parents[1] / "corpus"
MODEL_FILES = (
    "model.pb",
    "model.pbtxt",
    "saved_model",
    "model.keras",
    "model.h5",
    "model.tflite",
    "model.onnx",
)


class Case:
    def __init__(self, folder):
        self.name = folder.name
        self.folder = folder
        self.spec = json.loads((folder / "case.json").read_text())
        self.model = next(folder / name for name in MODEL_FILES if (folder / name).exists())
        self.options = {
            "inputs": {each["name"]: each["shape"] for each in self.spec["inputs"]},
            "outputs": self.spec["outputs"],
            "fix": self.spec.get("fixed", {}),
        }
        self.level = 2 if "-O2" in self.spec.get("convert_args", ()) else 1

    def assert_numbers(self, model):
        with np.load(self.folder / "io.npz") as arrays:
            results = model.run([arrays[f"in{i}"] for i in range(len(self.spec["inputs"]))])
            assert len(results) == len(self.spec["outputs"])
            for i, result in enumerate(results):
                expected = arrays[f"out{i}"]
                assert result.shape == expected.shape
                scale = np.abs(expected).max(initial=0) if expected.dtype.kind == "f" else 0
                allowed = self.spec.get("tolerance", 1e-3) * scale + 1e-7
                assert np.abs(result.astype(float) - expected).max(initial=0) <= allowed

    def assert_layers(self, model):
        counts = {**model.layer_counts, "*": sum(model.layer_counts.values())}

        def count(kinds):
            return sum(counts.get(kind, 0) for kind in kinds.split("|"))

        most = self.spec.get("at_most", {}) | dict.fromkeys(self.spec.get("forbid", ()), 0)
        assert all(count(kinds) >= n for kinds, n in self.spec.get("expect", {}).items()), counts
        assert all(count(kinds) <= n for kinds, n in most.items()), counts


def own_folders():
    return sorted(OWN.iterdir())


def shared_folders():
    """The cases of the whole corpus that have no copy in the repository."""
    found = sorted(path.parent for path in FOLDER.glob("*/*/case.json"))
    return [folder for folder in found if not (OWN / folder.name).exists()]
