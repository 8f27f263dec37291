"""The ONNX graph of a BERT encoder, for an embedding model that comes only as safetensors."""

from typing import Any

from onnx import ModelProto, TensorProto, helper

from threadkeep.providers.local.convert import Graph


class BertGraph(Graph):
    """Takes and gives what an exported encoder does. Its shape is the model's `config.json`."""

    def build(self) -> ModelProto:
        names, value = ("input_ids", "token_type_ids", "attention_mask"), helper.make_tensor_value_info
        mask = self._node("Cast", "attention_mask", to=TensorProto.INT32)
        start, end = self._node("Constant", value_ints=[0]), self._node("Shape", "input_ids", start=1)
        places = self._node("Slice", self._weight("embeddings.position_embeddings"), start, end)
        words = self._node("Gather", self._weight("embeddings.word_embeddings"), "input_ids")
        types = self._node("Gather", self._weight("embeddings.token_type_embeddings"), "token_type_ids")
        hidden = self._normed("embeddings", words, self._node("Add", types, places))
        for layer in (f"encoder.layer.{n}" for n in range(self._shape["num_hidden_layers"])):
            parts = (self._dense(hidden, f"{layer}.attention.self.{p}") for p in ("query", "key", "value"))
            heads = self._shape["num_attention_heads"]
            attended = self._fused("MultiHeadAttention", *parts, "", mask, num_heads=heads)
            hidden = self._added(hidden, attended, f"{layer}.attention.output")
            widened = self._fused("Gelu", self._dense(hidden, f"{layer}.intermediate.dense"))
            hidden = self._added(hidden, widened, f"{layer}.output")
        inputs = [value(name, TensorProto.INT64, ["texts", "tokens"]) for name in names]
        return self._model(inputs, [value(hidden, TensorProto.FLOAT, ["texts", "tokens", None])])

    def _added(self, hidden: str, change: str, name: str) -> str:
        return self._normed(name, self._dense(change, f"{name}.dense"), hidden)

    def _normed(self, name: str, *summed: str) -> str:
        norm = (self._weight(f"{name}.LayerNorm", kind=kind) for kind in ("weight", "bias"))
        return self._fused("SkipLayerNormalization", *summed, *norm, epsilon=self._shape["layer_norm_eps"])

    def _dense(self, source: str, name: str) -> str:
        return self._node("Add", self._linear(source, name), self._weight(name, kind="bias"))

    def _fused(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self._node(operator, *inputs, domain="com.microsoft", **attributes)
