"""Sentence embeddings from an ONNX encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from threadkeep.providers.local.files import CONFIG, TOKENIZER, Need, UnusableModelError, fetch, read_json
from threadkeep.providers.local.session import open_session

_WEIGHTS = Need("weights", ["onnx/model.onnx", "model.onnx", "model.safetensors"])
_PLAIN_BERT = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
_POOLING = "1_Pooling/config.json"
_LENGTH_LIMITS = {"sentence_bert_config.json": "max_seq_length", "tokenizer_config.json": "model_max_length"}
_INPUTS = {"input_ids", "attention_mask", "token_type_ids"}
_MAX_TOKENS = 512
# Text is cut before it is tokenised too, so that a megabyte costs no more than a page.
_MAX_CHARS = _MAX_TOKENS * 32
# Small, because a turn's query waits for the batch that is running.
_BATCH_TOKENS = 1024

Batch = dict[int, list[int]]
"""Each text's tokens, by the text's position in the call."""


class Embedder:
    def __init__(self, model: str) -> None:
        folder = fetch(model, [CONFIG, TOKENIZER, _WEIGHTS], [_POOLING, *_LENGTH_LIMITS])
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(
            min(
                _MAX_TOKENS, *(read_json(folder / f).get(k) or _MAX_TOKENS for f, k in _LENGTH_LIMITS.items())
            )
        )
        self._first_token_only = read_json(folder / _POOLING).get("pooling_mode_cls_token", False)
        self._session = open_session(_onnx_file(folder))
        self._inputs = {node.name for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        if self._inputs - _INPUTS or self._output == "logits":
            raise UnusableModelError("it is not a sentence-embedding model")

    def batches(self, texts: Sequence[str]) -> list[Batch]:
        """Groups texts of like length, so that little work goes into padding."""
        encoded = [self._tokenizer.encode(text[:_MAX_CHARS]).ids for text in texts]
        batches: list[Batch] = []
        for position, tokens in sorted(enumerate(encoded), key=lambda pair: len(pair[1])):
            if not batches or (len(batches[-1]) + 1) * len(tokens) > _BATCH_TOKENS:
                batches.append({})
            batches[-1][position] = tokens
        return batches

    def embed(self, batch: Batch) -> dict[int, list[float]]:
        """A vector of length one for each text."""
        ids = np.zeros((len(batch), max(map(len, batch.values()))), np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch.values()):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        feed: dict[str, Any] = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
        }
        [vectors] = self._session.run([self._output], {name: feed[name] for name in self._inputs})
        if vectors.ndim == 3:
            vectors = vectors[:, 0] if self._first_token_only else (vectors * mask[..., None]).sum(axis=1)
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return dict(zip(batch, vectors.tolist(), strict=True))


def _onnx_file(folder: Path) -> Path:
    weights, config = _WEIGHTS.pick(folder) or folder, read_json(folder / "config.json")
    if weights.suffix == ".onnx":
        return weights
    is_plain = all(config.get(key, usual) == usual for key, usual in _PLAIN_BERT.items())
    if not is_plain or config.get("architectures") != ["BertModel"]:
        raise UnusableModelError("it has no ONNX file, and is not a plain BERT encoder")
    try:
        from threadkeep.providers.local.bert import BertGraph
        from threadkeep.providers.local.convert import converted
    except ImportError as error:
        raise UnusableModelError("converting its weights needs threadkeep's `local` extra") from error
    return converted(BertGraph, config, weights)
