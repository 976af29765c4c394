"""The translation of each TFLite op into the source dialect."""

from netrans.frontends.tflite.ops import control, layers, plain  # noqa: F401  (they fill the table)
from netrans.frontends.tflite.ops.codes import MOVING, WITH_WEIGHTS, holds_codes, rounded
from netrans.frontends.tflite.ops.custom import tensorflow_node
from netrans.frontends.tflite.ops.recurrent import states, takes_one_step
from netrans.frontends.tflite.ops.table import TRANSLATIONS, Call

__all__ = [
    "MOVING",
    "TRANSLATIONS",
    "WITH_WEIGHTS",
    "Call",
    "holds_codes",
    "rounded",
    "states",
    "takes_one_step",
    "tensorflow_node",
]
