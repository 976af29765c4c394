"""From TensorFlow to a quantized TFLite file and an NPU binary, with the vendor's toolchain.

    VENDOR_PYTHON scripts/vendor_pipeline.py MODEL FOLDER [--scheme int8] [options of convert]

Calibrates on the samples that dataset.txt, in the working directory, lists. Writes
FOLDER/model.tflite and FOLDER/nbg/network_binary.nb. The binary is built, not run.
"""

import argparse
import shlex
import subprocess
import sys
import tarfile
from importlib import resources
from pathlib import Path
from typing import Any

from acuitylib.interface.exporter import OvxlibExporter, TFLiteExporter
from acuitylib.vsi_nn import VSInn

QUANTIZERS = {"uint8": "asymmetric_affine", "int8": "perchannel_symmetric_affine"}


def quantized(target: str, options: argparse.Namespace, convert_options: list[str]) -> Any:
    """The model, converted for one exporter and calibrated unless its ranges came with it."""
    prefix = options.folder / target
    convert = [*options.netrans, "convert", options.model, "-o", prefix, "--target", target]
    if subprocess.run([*convert, *convert_options]).returncode:
        sys.exit(1)
    toolchain = VSInn()
    net = toolchain.create_net()
    toolchain.load_model(net, f"{prefix}.json")
    toolchain.load_model_data(net, f"{prefix}.data")
    if options.trained_ranges:
        toolchain.load_model_quantize(net, f"{prefix}.quantize")
        return net
    toolchain.load_model_inputmeta(net, f"{prefix}_inputmeta.yml")
    net = toolchain.quantize(
        net,
        quantizer=QUANTIZERS[options.scheme],
        qtype=options.scheme,
        rebuild=True,
        iterations=options.samples,
    )
    toolchain.save_model_quantize(net, f"{prefix}_{options.scheme}.quantize")
    return net


def unpacked_sdk(folder: Path) -> Path:
    """The folder of the SDK that comes with the toolchain. Its licence.txt names the chip."""
    if not folder.exists():
        with tarfile.open(str(resources.files("acuitylib") / "vsi_sdk.tar.gz")) as archive:
            archive.extractall(folder, filter="tar")
    return next(folder.rglob("licence.txt")).parent


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("model")
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--scheme", choices=QUANTIZERS, default="uint8")
    parser.add_argument("--samples", type=int, default=100, help="how many to calibrate on")
    parser.add_argument(
        "--trained-ranges", action="store_true", help="use the model's FakeQuant ranges instead"
    )
    parser.add_argument("--sdk", type=Path, help="your chip's SDK; by default the toolchain's own")
    parser.add_argument("--netrans", type=shlex.split, default="netrans", help="its command")
    options, convert_options = parser.parse_known_args()

    tflite, binary = options.folder / "model.tflite", options.folder / "nbg" / "network_binary.nb"
    TFLiteExporter(quantized("tflite", options, convert_options)).export(str(tflite))
    net = quantized("npu", options, convert_options)
    sdk = options.sdk.resolve() if options.sdk else unpacked_sdk(options.folder / "sdk")
    binary.unlink(missing_ok=True)
    OvxlibExporter(net).export(
        str(binary.with_name("model")),
        pack_nbg_only=True,
        viv_sdk=str(sdk),
        licence=str(sdk / "licence.txt"),
    )
    if not binary.is_file():  # the exporter does not always raise when the build fails
        sys.exit(f"the exporter did not write {binary}")
    print(tflite, binary, sep="\n")


if __name__ == "__main__":
    main()
