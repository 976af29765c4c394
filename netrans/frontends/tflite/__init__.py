"""The TFLite front end. Each operator is read as one foreign node; `ops/` has the translations."""

import logging

from netrans.frontends.formats import ModelFile
from netrans.frontends.tflite.flatbuffer import Model, Signature
from netrans.frontends.tflite.original import StoredModel
from netrans.frontends.tflite.reader import Reader
from netrans.ir.source import Source
from netrans.support.errors import NetransError, did_you_mean

log = logging.getLogger(__name__)


def read(file: ModelFile) -> Source:
    model = Model(file.content)
    signature = _signature(model.signatures(), file.signature)
    reader = Reader(model, file.keep_state)
    graph, indices = reader.main_graph(signature.subgraph)
    infos = model.subgraph(signature.subgraph).tensors
    tensors = {index: tensor for tensor, index in indices.items()}
    aliases = {key: tensors[index] for key, index in signature.tensors.items() if index in tensors}
    aliases |= {infos[index].name: tensor for index, tensor in reversed(tensors.items())}
    if reader.is_reset:
        log.info(
            "each run of the recurrent ops starts from zeros, as after LiteRT's "
            "reset_all_variables(); --keep-state goes on from the run before"
        )
    original = StoredModel(
        file.path, model, signature.subgraph, indices, reader.is_reset, reader.has_hybrid_ops
    )
    return Source(graph, reader.functions, aliases, reader.variables, reader.initializer, original)


def _signature(signatures: dict[str, Signature], key: str | None) -> Signature:
    """By default that of the first subgraph, which is the one that LiteRT runs."""
    if key is None:
        return next((x for x in signatures.values() if x.subgraph == 0), Signature(0, {}))
    if key not in signatures:
        choices = " or ".join(f"--signature {known}" for known in signatures) or "--output instead"
        hint = did_you_mean(key, signatures) or f"; use {choices}"
        raise NetransError(f"it has no signature {key}{hint}")
    return signatures[key]
