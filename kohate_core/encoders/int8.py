"""A BERT-like encoder's layers in 8-bit integers, run by ONNX Runtime, which has kernels for every CPU.

A few channels of a trained encoder are far larger than the rest, and would take all 256 levels. So each
channel shares its range with the weights that read it (Xiao et al., SmoothQuant, 2023). Each token is then
rounded on a scale of its own, so that a comment's result does not depend on the others in its batch.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from kohate_core.encoders.packing import Packing
from kohate_core.runtime.onnx_sessions import session_options, side_by_side

ZERO = np.uint8(128)
LEVELS = 127


def weight_levels() -> int:
    """Without VNNI, an x86 CPU adds pairs of products in 16 bits, which 8-bit weights would overflow."""
    features = torch.cpu.get_capabilities()
    return LEVELS if features.get("avx512_vnni") or features.get("avx_vnni") else LEVELS // 2


class Graph:
    """An ONNX graph in the making. A string names a value, and any other input becomes a constant."""

    def __init__(self, portable: bool = False) -> None:
        """A `portable` graph is right on any CPU. Otherwise it is the fastest for this one."""
        self.portable = portable
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        name = f"value {len(self.nodes)}"
        domain, _, kind = kind.rpartition(".")
        self.nodes.append(
            helper.make_node(kind, list(map(self._name, inputs)), [name], domain=domain, **attributes)
        )
        return name

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, f"constant {len(self.constants)}"))
        return self.constants[-1].name

    def products(self, states: str, typical: Tensor, *weights: Tensor) -> list[tuple[str, Tensor]]:
        """`states @ weight.T` in 8 bits for each of `weights`, and a correction to add to it.

        `states` is `[tokens, width]`, and `typical` is a sample of it.
        """
        smoothing = (typical.var(0) / (torch.cat(weights).square().mean(0) + 1e-12)) ** 0.25
        smoothing = smoothing.clamp_min(smoothing.median() / 2 + 1e-6)
        smooth = self.op("Mul", states, 1 / smoothing)
        reach = self.op("ReduceMax", self.op("Abs", smooth), np.array([1]))
        step = self.op("Add", self.op("Div", reach, np.float32(LEVELS)), np.float32(1e-9))
        steps = self.op("Reshape", step, np.array([-1]))
        levels = self.op(
            "QuantizeLinear", smooth, steps, self.op("Expand", ZERO, self.op("Shape", steps)), axis=0
        )
        outputs = []
        for weight in (weight * smoothing for weight in weights):
            top = LEVELS if self.portable else weight_levels()
            scale = weight.abs().amax(1, keepdim=True).clamp_min(1e-12) / top
            rounded = (weight / scale).round()
            # Unsigned weights take a kernel that cannot overflow, and is slower without VNNI.
            stored = (rounded + int(ZERO)).to(torch.uint8) if self.portable else rounded.to(torch.int8)
            zero_points = [ZERO, np.full(len(weight), ZERO)] if self.portable else [ZERO]
            factors = stored.T, np.float32(1), scale[:, 0], *zero_points
            product = self.op("com.microsoft.MatMulIntegerToFloat", levels, *factors)
            # Rounding the weights shifts the typical output, and the correction shifts it back.
            correction = (weight - rounded * scale) @ (typical.mean(0) / smoothing)
            outputs.append((self.op("Mul", product, step), correction))
        return outputs


class _BertGraph(Graph):
    def __init__(self, typical: Mapping[nn.Module, Tensor]) -> None:
        super().__init__()
        self.typical = typical

    def linears(self, states: str, *layers: nn.Linear) -> list[tuple[str, Tensor]]:
        """For each layer that reads `states`: its output without the bias, and that bias."""
        products = self.products(states, self.typical[layers[0]], *(layer.weight for layer in layers))
        return [
            (product, layer.bias + correction)
            for layer, (product, correction) in zip(layers, products, strict=True)
        ]

    def add_and_norm(self, block: Any, states: str, residual: str) -> str:
        ((product, bias),), norm = self.linears(states, block.dense), block.LayerNorm
        total = self.op("Add", self.op("Add", product, bias), residual)
        return self.op("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def layer(self, layer: Any, states: str, heads: int, is_last: bool) -> str:
        """What `BertEncoder._layer` computes."""
        attention = layer.attention.self
        products, biases = zip(
            *self.linears(states, attention.query, attention.key, attention.value), strict=True
        )
        rows = [self.op("Gather", product, "tokens") for product in products]
        context = self.op(
            "com.microsoft.MultiHeadAttention", *rows, torch.cat(biases), "", "bias", num_heads=heads
        )
        context = self.op("Gather", self.op("Flatten", context, axis=2), "slots")
        if is_last:
            context, states = self.op("Gather", context, "kept"), self.op("Gather", states, "kept")
        states = self.add_and_norm(layer.attention.output, context, states)
        hidden = self.op("com.microsoft.BiasGelu", *self.linears(states, layer.intermediate.dense)[0])
        return self.add_and_norm(layer.output, hidden, states)


class Int8Layers:
    def __init__(self, layers: Sequence[Any], heads: int, typical: Mapping[nn.Module, Tensor]) -> None:
        """`typical` holds a sample of each linear layer's input."""
        graph, states = _BertGraph(typical), "states"
        for layer in layers:
            states = graph.layer(layer, states, heads, layer is layers[-1])
        floats, integers = TensorProto.FLOAT, TensorProto.INT64
        kinds = {"states": floats, "bias": floats, "tokens": integers, "slots": integers, "kept": integers}
        inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()]
        output = helper.make_tensor_value_info(states, floats, None)
        model = helper.make_model(
            helper.make_graph(graph.nodes, "layers", inputs, [output], graph.constants),
            ir_version=10,
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
        )
        options = session_options(threads=1)
        # The graph is fused by hand. The optimiser would put in SkipLayerNormalization, which is slower.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def __call__(self, states: Tensor, packing: Packing, kept: Tensor | None) -> Tensor:
        """The last layer's output, at the tokens `kept` or at all of them."""
        embedded, slots, bias = states.float().numpy(), packing.slots.numpy(), packing.bias.numpy()
        tokens = packing.tokens.view(len(bias), -1).numpy()
        wanted = np.arange(len(slots)) if kept is None else kept.numpy()
        output = np.empty((len(wanted), embedded.shape[1]), dtype=np.float32)

        def run(rows: np.ndarray) -> None:
            """No token attends beyond its row of the packing, so these rows are a batch of their own."""
            is_own = np.isin(slots // tokens.shape[1], rows)
            numbers = (is_own.cumsum() - 1).clip(0)
            if is_own[wanted].any():
                inputs = {
                    "states": embedded[is_own],
                    "bias": bias[rows],
                    "tokens": numbers[tokens[rows]],
                    "slots": slots[is_own] - rows[0] * tokens.shape[1],
                    "kept": numbers[wanted[is_own[wanted]]],
                }
                (output[is_own[wanted]],) = self.session.run(None, inputs)

        threads = min(len(tokens), torch.get_num_threads())
        side_by_side(run, np.array_split(np.arange(len(tokens)), threads), threads)
        return torch.from_numpy(output)
