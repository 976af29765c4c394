"""A TFLite model's subgraphs as `Graph`s of foreign nodes.

Every quantized tensor is read as the real values that its codes stand for.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from netrans.frontends.builder import Results, translation
from netrans.frontends.tflite import constants, ops
from netrans.frontends.tflite.flatbuffer import Model, Operator, Subgraph, TensorInfo
from netrans.ir.foreign import ForeignNode
from netrans.ir.graph import Graph, Node, Port, Tensor
from netrans.support import limits
from netrans.support.errors import Blocker, NetransError, Refusal

_REAL_BYTES = 4
_GROWTH = 16  # of the weights when decoded: four bits become a float, with and without its range
_CALLEE = "_subgraph_index"
_WRITES_INSIDE = "it writes a variable inside a branch or a loop; carry the value as an argument"


@dataclass
class _Scope:
    """A subgraph that is being read."""

    subgraph: Subgraph
    depth: int = 0
    nodes: dict[str, Node] = field(default_factory=dict)
    variables: dict[str, Tensor] = field(default_factory=dict)
    """The handle of each of the model's resource variables."""
    tensors: dict[int, Tensor] = field(default_factory=dict)
    constants: dict[object, Tensor] = field(default_factory=dict)
    last_access: tuple[str, ...] = ()
    """The latest node that may use a variable. Each such node comes after the one before."""

    def add(self, node: Node) -> Node:
        """TFLite names tensors alone, and need not name them, nor apart."""
        node.name = node.name or node.op.removeprefix("tflite.")
        while node.name in self.nodes:
            node.name = f"{node.name}_{len(self.nodes)}"
        self.nodes[node.name] = node
        return node

    def access(self, node: Node) -> None:
        node.after, self.last_access = self.last_access, (node.name,)

    def placeholder(self, name: str, dtype: str, shape: tuple[int, ...] | None = None) -> Port:
        node = self.add(Node(name, "Placeholder", attrs={"dtype": dtype, "shape": shape}))
        return Port(node.name, node.outputs[0])


class Reader:
    def __init__(self, model: Model, keep_state: bool) -> None:
        self.functions: dict[str, Graph] = {}
        self.variables: frozenset[str] = frozenset()
        self.initializer: tuple[str, ...] = ()
        self.has_hybrid_ops = False
        """Whether an op has quantized weights but float activations."""
        self.is_reset = not keep_state
        """Whether recurrent ops start each run from zeros."""
        self._model = model
        self._shared_names: list[str] = []
        self._is_quantized = False
        self._bytes_left = limits.CONSTANT_BYTES + _GROWTH * model.size

    def main_graph(self, index: int) -> tuple[Graph, dict[Tensor, int]]:
        """The graph, and the index that each of its tensors has in the subgraph."""
        scope = _Scope(main := self._model.subgraph(index))
        if not main.outputs:
            raise NetransError("its graph has no outputs")
        reached = list(self._reached(index))
        self._is_quantized = any(map(_computes_codes, reached))
        self.is_reset = self.is_reset and _needs_reset(reached)
        names = (_shared_name(x) for graph in reached for x in graph.operators)
        self._shared_names = list(dict.fromkeys(filter(None, names)))
        for name in self._shared_names:
            scope.variables[name] = self._variable(scope, Node(name, "VarHandleOp"))
        inputs = [self._input(scope, index) for index in main.inputs]
        outputs = self._run(scope)
        if scope.last_access:  # a run is what its outputs need
            done = Node("", "IdentityN", tuple(x.tensor for x in outputs), after=scope.last_access)
            done.types = (None,) * len(outputs)
            pairs = zip(outputs, scope.add(done).outputs, strict=True)
            outputs = [Port(port.name, tensor) for port, tensor in pairs]
        ends = zip((*inputs, *outputs), (*main.inputs, *main.outputs), strict=True)
        indices = {tensor: index for index, tensor in scope.tensors.items()}
        indices |= {port.tensor: index for port, index in ends}
        return Graph(scope.nodes, tuple(inputs), tuple(outputs)), indices

    def _reached(self, main: int) -> Iterator[Subgraph]:
        seen, pending = {main}, [main]
        while pending:
            yield (subgraph := self._model.subgraph(pending.pop()))
            called = {index for x in subgraph.operators for index in _callees(x).values()} - seen
            seen |= called
            pending += sorted(called)

    def _function(self, index: int, depth: int) -> str:
        """After its own inputs, it takes all the resource variables."""
        if depth > limits.FUNCTION_NESTING:
            raise NetransError(
                f"its subgraphs are recursive, or nested over {limits.FUNCTION_NESTING} deep"
            )
        if (name := f"subgraph {index}") not in self.functions:
            scope = _Scope(self._model.subgraph(index), depth)
            inputs = [self._input(scope, index) for index in scope.subgraph.inputs]
            for variable in self._shared_names:
                inputs.append(scope.placeholder(variable, "resource"))
                scope.variables[variable] = inputs[-1].tensor
            outputs = self._run(scope)
            self.functions[name] = Graph(scope.nodes, tuple(inputs), tuple(outputs))
        return name

    def _input(self, scope: _Scope, index: int) -> Port:
        info = scope.subgraph.tensors[index]
        dtype = "float32" if ops.holds_codes(info) else info.dtype
        port = scope.placeholder(info.name or f"input_{index}", dtype, info.open_shape)
        scope.tensors[index] = port.tensor
        if ops.holds_codes(info):
            translate = translation(lambda b, x: ops.rounded(x, info))
            rounding = ForeignNode(f"{port.name}/codes", "tflite.QUANTIZE", translate=translate)
            rounding.inputs = (port.tensor,)
            scope.tensors[index] = scope.add(rounding).outputs[0]
        return port

    def _run(self, scope: _Scope) -> list[Port]:
        """Reads the operators, which the file lists in the order in which they run."""
        for operator in scope.subgraph.operators:
            self._operator(scope, operator)
        infos = scope.subgraph.tensors
        return [
            Port(infos[index].name or f"output_{index}", self._find(scope, index))
            for index in scope.subgraph.outputs
        ]

    def _operator(self, scope: _Scope, operator: Operator) -> None:
        if variable := _shared_name(operator):
            scope.tensors.update(dict.fromkeys(operator.outputs, scope.variables[variable]))
            return
        if operator.op == "CALL_ONCE":
            self._initialize(scope, operator)
            return
        infos = scope.subgraph.tensors
        inputs = tuple(
            self._find(scope, index, operator) for index in operator.inputs if index >= 0
        )
        if operator.op == "ASSIGN_VARIABLE":
            self._write(scope, operator, inputs)
            return
        states = ops.states(operator, infos)
        node = self._node(scope, operator, inputs, states)
        node.name = infos[operator.outputs[0]].name if operator.outputs else ""
        node.types = (None,) * (len(operator.outputs) + len(states))
        scope.add(node)
        scope.tensors.update(zip(operator.outputs, node.outputs, strict=False))
        if states or operator.op == "READ_VARIABLE" or (scope.variables and _callees(operator)):
            scope.access(node)
        for index, value in zip(states, node.outputs[len(operator.outputs) :], strict=True):
            if self.is_reset and not scope.depth:
                scope.tensors[index] = value
            else:
                self._write(scope, operator, (scope.tensors[index], value))
        if operator.op == "WHILE":  # it hands variables back
            pairs = zip(operator.outputs, inputs, strict=False)
            scope.tensors.update((i, x) for i, x in pairs if infos[i].dtype == "resource")

    def _node(
        self, scope: _Scope, operator: Operator, inputs: tuple[Tensor, ...], states: Sequence[int]
    ) -> Node:
        infos, op = scope.subgraph.tensors, f"tflite.{operator.op}"
        if node := ops.tensorflow_node(operator):
            return replace(node, inputs=inputs)
        if operator.op not in ops.TRANSLATIONS:
            shapes = tuple(infos[index].open_shape for index in operator.outputs)
            return Node("", op, inputs, stated_shapes=shapes)
        options = dict(operator.options)
        for option, index in _callees(operator).items():
            options[option.removesuffix(_CALLEE)] = self._function(index, scope.depth + 1)
        operands = [infos[index] if index >= 0 else None for index in operator.inputs]
        results = [infos[index] for index in (*operator.outputs, *states)]
        call: Callable[..., Results] = ops.Call(
            operator.op, operands, results, options, self.functions, self._is_quantized
        )
        inputs += tuple(scope.variables.values()) if _callees(operator) else ()
        attrs = {name: value for name, value in operator.options.items() if name != "custom"}
        return ForeignNode("", op, inputs, attrs, translate=translation(call))

    def _initialize(self, scope: _Scope, operator: Operator) -> None:
        """The subgraph that gives variables their first values joins the main one."""
        for index in _callees(operator).values():
            subgraph = self._model.subgraph(index)
            if scope.depth or any(x.op == operator.op for x in subgraph.operators):
                raise NetransError("it has a CALL_ONCE outside its main graph")
            inner = _Scope(subgraph, 0, scope.nodes, scope.variables)
            self._run(inner)
            self.initializer += inner.last_access

    def _write(self, scope: _Scope, operator: Operator, inputs: tuple[Tensor, ...]) -> None:
        name = f"{inputs[0].rpartition(':')[0] if inputs else ''}/assign"
        if scope.depth:
            raise Refusal([Blocker(name, operator.op, _WRITES_INSIDE)])
        scope.access(scope.add(Node(name, "AssignVariableOp", inputs, types=())))

    def _variable(self, scope: _Scope, node: Node) -> Tensor:
        self.variables |= {scope.add(node).name}
        return node.outputs[0]

    def _find(self, scope: _Scope, index: int, reader: Operator | None = None) -> Tensor:
        """A tensor that no operator has given is a constant, or a recurrent op's state."""
        infos = scope.subgraph.tensors
        if index in scope.tensors:
            return scope.tensors[index]
        if (info := infos[index]).is_variable:
            self._reserve(info)
            dtype = "float32" if info.coding or info.dtype not in np.sctypeDict else info.dtype
            zeros = np.zeros(np.maximum(info.shape, 0, dtype=int, casting="unsafe"), dtype)
            scope.tensors[index] = self._variable(scope, _constant(info.name, zeros))
            return scope.tensors[index]
        has_weights = bool(reader and reader.op in ops.WITH_WEIGHTS)
        on_codes = bool(reader and self._is_quantized and _has_coded_activations(reader, infos))
        key = index, has_weights, on_codes
        if key not in scope.constants:
            scope.constants[key] = scope.add(self._stored(info, has_weights, on_codes)).outputs[0]
        return scope.constants[key]

    def _stored(self, info: TensorInfo, has_weights: bool, on_codes: bool) -> Node:
        """Weights keep their codes only for an op that computes on codes."""
        if not constants.is_readable(info):
            return Node(info.name, "tflite.constant", problem=f"it is of type {info.dtype}")
        if info.data is None and 0 not in info.shape and not info.sparsity:
            return Node(info.name, "tflite.constant", problem="the file holds no value for it")
        self._reserve(info)
        try:
            values = constants.stored_values(info)
            if not (info.coding and (has_weights or ops.holds_codes(info))):
                return _constant(info.name, values)
            coding = info.coding
            if has_weights and not on_codes:
                self.has_hybrid_ops = True
                if info.dtype == "uint8":  # as int8 was stored before the format had that type
                    values, coding = values.view("int8"), coding._replace(zero_point=(0,))
            reals, quantization = constants.real_values(values, coding)
        except (LookupError, OverflowError, TypeError, ValueError):
            raise NetransError(
                f"the data of the constant {info.name} does not fit {info.dtype}{list(info.shape)}"
            ) from None
        ranges = {"0": quantization} if quantization and on_codes else {}
        return _constant(info.name, reals, quantization=ranges)

    def _reserve(self, info: TensorInfo) -> None:
        is_plain = info.dtype in np.sctypeDict and not info.coding
        width = np.dtype(info.dtype).itemsize if is_plain else _REAL_BYTES
        size = abs(math.prod(filter(None, info.shape))) * width
        self._bytes_left -= size
        if size > limits.CONSTANT_BYTES or self._bytes_left < 0:
            raise NetransError(
                f"the constant {info.name} is past the limit of {limits.CONSTANT_BYTES:,} bytes"
            )


def _constant(name: str, array: Any, **more: Any) -> Node:
    return Node(name, "Const", attrs={"dtype": array.dtype.name}, blobs={"value": array}, **more)


def _callees(operator: Operator) -> dict[str, int]:
    return {name: index for name, index in operator.options.items() if name.endswith(_CALLEE)}


def _shared_name(operator: Operator) -> str:
    """The variable that a VAR_HANDLE stands for; empty for any other op."""
    if operator.op != "VAR_HANDLE":
        return ""
    parts = (operator.options.get(option) for option in ("container", "shared_name"))
    return "/".join(filter(None, parts)) or "variable"


def _needs_reset(subgraphs: Sequence[Subgraph]) -> bool:
    """Whether all recurrent ops take whole sequences. An application resets all of them or none.

    TensorFlow writes such an op only for a layer that starts each sequence from zeros.
    """
    single_steps = [
        ops.takes_one_step(operator, subgraph.tensors)
        for subgraph in subgraphs
        for operator in subgraph.operators
        if ops.states(operator, subgraph.tensors)
    ]
    return bool(single_steps) and not any(single_steps)


def _has_coded_activations(operator: Operator, infos: Sequence[TensorInfo]) -> bool:
    tensors = [infos[index] for index in (*operator.inputs, *operator.outputs) if index >= 0]
    return any(ops.holds_codes(info) and info.data is None for info in tensors)


def _computes_codes(subgraph: Subgraph) -> bool:
    """Rows that are gathered from a quantized table do not make a model quantized."""
    computed = (x.outputs for x in subgraph.operators if x.op not in ops.MOVING)
    indices = (*subgraph.inputs, *(index for outputs in computed for index in outputs))
    return any(ops.holds_codes(subgraph.tensors[index]) for index in indices)
