"""Export ACU models with the vendor's TFLite exporter, and run them in the stock interpreter.

    VENDOR_PYTHON scripts/run_as_tflite.py JOBS.json RESULTS.json

A job is {"model": "x.json", "inputs": "in.npz", "save": "out.npz"}; the arrays are in0... and
out0..., in the model's order. A result is {"ok": bool, "error": str}.
"""

import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf
from acuitylib.interface.exporter import TFLiteExporter
from acuitylib.vsi_nn import VSInn


def export(model: Path) -> None:
    toolchain = VSInn()
    net = toolchain.create_net()
    toolchain.load_model(net, str(model))
    toolchain.load_model_data(net, str(model.with_suffix(".data")))
    TFLiteExporter(net).export(str(model.with_suffix(".tflite")))


def interpret(job: dict[str, str]) -> None:
    model = Path(job["model"])
    layers = json.loads(model.read_text())["Layers"]
    interpreter = tf.lite.Interpreter(str(model.with_suffix(".tflite")), num_threads=1)
    interpreter.allocate_tensors()

    def is_new(tensor: str) -> bool:
        return tensor.partition(":")[0] not in layers

    def find(ends: list[dict], tensor: str) -> dict:
        layer_id = tensor.partition(":")[0]
        # A layer that the exporter spells out leaves its id in front of the last step's name.
        for end in ends:
            spelt_out = end["name"].startswith(f"{layer_id}_") and is_new(end["name"])
            if end["name"] == tensor or spelt_out:
                return end
        # An activation that it fuses leaves the name of the layer before.
        return find(ends, layers[layer_id]["inputs"][0].removeprefix("@"))

    def of_kind(kind: str, ends: list[dict]) -> list[dict]:
        return [find(ends, f"{key}:out0") for key, layer in layers.items() if layer["op"] == kind]

    with np.load(job["inputs"]) as arrays:
        for number, end in enumerate(of_kind("input", interpreter.get_input_details())):
            array = arrays[f"in{number}"].astype(end["dtype"]).reshape(end["shape"])
            interpreter.set_tensor(end["index"], array)
    interpreter.invoke()
    outputs = of_kind("output", interpreter.get_output_details())
    results = [interpreter.get_tensor(end["index"]) for end in outputs]
    np.savez(job["save"], **{f"out{number}": result for number, result in enumerate(results)})


def attempt(job: dict[str, str]) -> dict[str, object]:
    try:
        export(Path(job["model"]))
        # In a process of its own, since a bad file can crash the interpreter.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            child.submit(interpret, job).result()
    except (Exception, SystemExit) as error:
        return {"ok": False, "error": f"{type(error).__name__}: {error}"}
    return {"ok": True, "error": ""}


if __name__ == "__main__":
    jobs, results = map(Path, sys.argv[1:])
    results.write_text(json.dumps([attempt(job) for job in json.loads(jobs.read_text())]))
