"""Turns a model's safetensors into an ONNX graph, once, in the user's cache folder."""

import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that weights come in)
import numpy as np
from filelock import FileLock
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from platformdirs import user_cache_path
from safetensors import safe_open

from threadkeep.logs import log
from threadkeep.providers.local.llama import Llama

# Raise this when the graph changes, so that older conversions are not loaded.
_GRAPH_VERSION = 1
_GRAPH_FILE = "model.onnx"
_WEIGHTS_FILE = "weights.bin"


class Graph(ABC):
    def __init__(self, shape: Any, tensors: Any, data: BinaryIO) -> None:
        self._shape = shape
        self._tensors = tensors
        self._data = data
        self._nodes: list[NodeProto] = []
        self._weights: dict[str, TensorProto] = {}

    @abstractmethod
    def build(self) -> ModelProto: ...

    def _model(
        self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto], *constants: TensorProto
    ) -> ModelProto:
        return helper.make_model(
            helper.make_graph(self._nodes, "model", inputs, outputs, [*self._weights.values(), *constants]),
            ir_version=10,
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        )

    def _linear(self, source: str, name: str) -> str:
        return self._node("MatMul", source, self._weight(name, transposed=True))

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value.{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _weight(self, name: str, *, transposed: bool = False, kind: str = "weight") -> str:
        """Weights go to their file one by one, so converting never holds the whole model."""
        if (name := f"{name}.{kind}") not in self._weights:
            array = self._tensors.get_tensor(name)
            array = np.ascontiguousarray(array.T if transposed else array, dtype="<f4")
            tensor = TensorProto(
                name=name, data_type=TensorProto.FLOAT, dims=array.shape, data_location=TensorProto.EXTERNAL
            )
            place = {"location": _WEIGHTS_FILE, "offset": self._data.tell(), "length": array.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            self._data.write(array.data)
            self._weights[name] = tensor
        return name


def converted(kind: type[Graph], shape: object, weights: Path) -> Path:
    """The ONNX file. Its folder appears in one step, so one that exists is whole."""
    stat = weights.stat()
    source = repr((_GRAPH_VERSION, shape, str(weights.resolve()), stat.st_size, stat.st_mtime_ns))
    folder = user_cache_path("threadkeep") / "models" / hashlib.sha256(source.encode()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _convert(kind, shape, weights, folder)
    return folder / _GRAPH_FILE


def _convert(kind: type[Graph], shape: object, weights: Path, folder: Path) -> None:
    log.info("converting_model", folder=str(folder))
    # One fixed name: the next try writes over whatever a killed process left.
    partial = folder.with_suffix(".partial")
    partial.mkdir(exist_ok=True)
    try:
        with (
            safe_open(weights, framework="numpy") as tensors,
            (partial / _WEIGHTS_FILE).open("wb") as data,
            (partial / _GRAPH_FILE).open("wb") as graph,
        ):
            graph.write(kind(shape, tensors, data).build().SerializeToString())
            for file in (data, graph):
                file.flush()
                os.fsync(file.fileno())
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


class LlamaGraph(Graph):
    """Takes new tokens and the attention cache; gives the logits after the last token."""

    _shape: Llama

    def build(self) -> ModelProto:
        llama, value = self._shape, helper.make_tensor_value_info
        hidden = self._node("Gather", self._weight("model.embed_tokens"), "tokens")
        for layer in range(llama.layers):
            hidden = self._node("Add", hidden, self._attention(hidden, layer))
            hidden = self._node("Add", hidden, self._feed_forward(hidden, layer))
        last = self._norm(self._node("Gather", hidden, "last", axis=1), "model.norm")
        head = self._weight("model.embed_tokens" if llama.tied_embeddings else "lm_head")
        self._nodes.append(helper.make_node("Gemm", [last, head], ["logits"], transB=1))

        inputs = [
            value("tokens", TensorProto.INT64, [1, "new"]),
            value("last_position", TensorProto.INT32, [1]),
            value("length", TensorProto.INT32, []),
            *(value(name, TensorProto.FLOAT, ["capacity", llama.head_size // 2]) for name in ("cos", "sin")),
        ]
        outputs = [value("logits", TensorProto.FLOAT, [1, None])]
        cache_shape: list[int | str] = [1, llama.cache_heads, "capacity", llama.head_size]
        for slot in range(2 * llama.layers):
            inputs.append(value(f"past.{slot}", TensorProto.FLOAT, cache_shape))
            outputs.append(value(f"present.{slot}", TensorProto.FLOAT, cache_shape))
        return self._model(inputs, outputs, numpy_helper.from_array(np.array(-1, np.int64), "last"))

    def _attention(self, hidden: str, layer: int) -> str:
        prefix = f"model.layers.{layer}"
        normed = self._norm(hidden, f"{prefix}.input_layernorm")
        projections = [self._linear(normed, f"{prefix}.self_attn.{part}_proj") for part in "qkv"]
        slots = (2 * layer, 2 * layer + 1)
        self._nodes.append(
            helper.make_node(
                "GroupQueryAttention",
                [*projections, *(f"past.{slot}" for slot in slots), "last_position", "length", "cos", "sin"],
                [f"attended.{layer}", *(f"present.{slot}" for slot in slots)],
                domain="com.microsoft",
                num_heads=self._shape.heads,
                kv_num_heads=self._shape.cache_heads,
                do_rotary=1,
            )
        )
        return self._linear(f"attended.{layer}", f"{prefix}.self_attn.o_proj")

    def _feed_forward(self, hidden: str, layer: int) -> str:
        prefix = f"model.layers.{layer}"
        normed = self._norm(hidden, f"{prefix}.post_attention_layernorm")
        gate = self._linear(normed, f"{prefix}.mlp.gate_proj")
        silu = self._node("Mul", gate, self._node("Sigmoid", gate))
        gated = self._node("Mul", silu, self._linear(normed, f"{prefix}.mlp.up_proj"))
        return self._linear(gated, f"{prefix}.mlp.down_proj")

    def _norm(self, source: str, name: str) -> str:
        epsilon = self._shape.norm_epsilon
        return self._node("SimplifiedLayerNormalization", source, self._weight(name), epsilon=epsilon)
