"""Read a model from whichever container it is in."""

from collections.abc import Sequence
from pathlib import Path

from netrans.errors import NetransError
from netrans.tf import protos
from netrans.tf.containers import files
from netrans.tf.containers.graph_def import source_of
from netrans.tf.source import Source


def read_model(path: Path, *, signature: str | None = None, tags: Sequence[str] = ()) -> Source:
    """A frozen graph, a SavedModel or a Keras file. No code that it holds is run."""
    try:
        file = files.mapped(path)
        files.recognize(path, file)
        graph_def, serialize = files.parse(protos.GraphDef, file)
        return source_of(graph_def, file, serialize)
    except OSError as error:
        raise NetransError(f"cannot read {path}: {error.strerror or error}") from None
    except NetransError as error:
        raise NetransError(f"cannot read {path}: {error}") from None
