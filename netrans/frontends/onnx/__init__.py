"""The ONNX front end. Each ONNX node is read as one foreign node; `ops/` has their translations."""

from netrans.frontends.formats import ModelFile
from netrans.frontends.onnx import protos
from netrans.frontends.onnx.original import StoredModel
from netrans.frontends.onnx.reader import Reader
from netrans.ir.source import Source


def read(file: ModelFile) -> Source:
    model = protos.parse_model(file.content)
    reader = Reader(model, protos.Tensors(file.path, file.content))
    graph, tensors = reader.main_graph()
    return Source(graph, reader.functions, tensors, original=StoredModel(file.path, tensors))
