"""The one interface to the formats that netrans reads: read a file, and run the original.

A front end is a package with a function `read(file: ModelFile) -> Source`. It is imported only
when a file of its format is read.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from netrans.frontends.formats import Format, open_model
from netrans.ir.graph import Array, Graph, Tensor
from netrans.ir.source import Feeds, Source
from netrans.options import AnyModel
from netrans.support.errors import NetransError, Refusal

_READERS = {
    Format.GRAPH_DEF: "tensorflow.graph_def",
    Format.SAVED_MODEL: "tensorflow.saved_model",
    Format.CHECKPOINT: "tensorflow.saved_model",
    Format.KERAS: "tensorflow.keras.file",
    Format.ONNX: "onnx",
    Format.TFLITE: "tflite",
}


def read_model(
    model: AnyModel,
    *,
    signature: str | None = None,
    tags: Sequence[str] = (),
    keep_state: bool = False,
) -> Source:
    """A live model, or a file or folder. That is recognized by content, and none of it is run."""
    if callable(model):
        from netrans.frontends.tensorflow.live import read_live

        return read_live(model)
    path = Path(model)
    try:
        file = open_model(path, signature, tags)._replace(keep_state=keep_state)
        source: Source = import_module(f"{__name__}.{_READERS[file.format]}").read(file)
    except Refusal:
        raise
    except OSError as error:
        raise NetransError(f"cannot read {path}: {error.strerror or error}") from None
    except NetransError as error:
        raise NetransError(f"cannot read {path}: {error}") from None
    return source


def read_graph(graph: Graph) -> Source:
    """A graph of the source dialect, as it would be read from a frozen graph's file."""
    from netrans.frontends.tensorflow.graph_def import read_bytes
    from netrans.frontends.tensorflow.serialize import to_graph_def

    source = read_bytes(memoryview(to_graph_def(graph)))
    return replace(source, graph=Graph(source.graph.nodes, graph.inputs, graph.outputs))


def run_graph(graph: Graph, feeds: Feeds, wanted: Sequence[Tensor]) -> list[Array]:
    """Run a graph of the source dialect in TensorFlow. It need not hold the producers of feeds."""
    from netrans.frontends.tensorflow import reference

    return reference.run_graph(graph, feeds, wanted)


def can_run_graphs() -> bool:
    """Whether TensorFlow, which `run_graph` needs, is installed."""
    return find_spec("tensorflow") is not None
