"""Local embeddings, on a real model."""

import json
import shutil
from contextlib import aclosing

import pytest

from threadkeep.errors import ConfigurationError
from threadkeep.providers.local import LocalProvider

pytest.importorskip("onnxruntime", reason="the `embeddings` extra is not installed")

import numpy as np
from huggingface_hub import hf_hub_download

from threadkeep.providers.local.files import CONFIG, fetch

MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture
async def provider():
    async with aclosing(LocalProvider()) as local:
        yield local


@pytest.fixture
async def folder(provider, tmp_path):
    await provider.embed(MODEL, [])
    return shutil.copytree(fetch(MODEL, [CONFIG]), tmp_path / "my model")


async def test_close_meanings_get_close_unit_vectors(provider):
    texts = ["My dog is unwell.", "We took the puppy to the vet.", "Interest rates rose.", "", "你好 🦜"]
    vectors = np.array((await provider.embed(MODEL, texts))[0])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.25


async def test_a_vector_does_not_depend_on_the_other_texts(provider):
    texts = [f"topic {n} " * n for n in (150, 1, 40, 3, 200, 9)]
    together, usage = await provider.embed(MODEL, texts)
    alone = [await provider.embed(MODEL, [text]) for text in texts]
    np.testing.assert_allclose(together, [vectors[0] for vectors, _ in alone], atol=1e-5)
    assert usage.input_tokens == sum(each.input_tokens for _, each in alone)


async def test_long_text_is_truncated(provider):
    [huge, long], usage = await provider.embed(MODEL, ["word " * 200_000, "word " * 600])
    np.testing.assert_allclose(huge, long, atol=1e-5)
    assert usage.input_tokens == 2 * 512


async def test_a_folder_is_used_with_its_own_pooling_and_length(provider, folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 16}))
    [first_token, _], usage = await provider.embed(str(folder), ["good morning", "word " * 50])
    [mean], _ = await provider.embed(MODEL, ["good morning"])
    assert usage.input_tokens == 4 + 16
    assert 0.2 < np.dot(first_token, mean) < 0.99


async def test_a_model_without_weights_is_refused_until_it_has_them(provider, folder):
    aside = (folder / "onnx/model.onnx").rename(folder / "aside")
    with pytest.raises(ConfigurationError, match=r"needs weights.*THREADKEEP_EMBEDDINGS"):
        await provider.embed(str(folder), ["hello"])
    aside.rename(folder / "model.onnx")
    assert await provider.embed(str(folder), ["hello"]) == await provider.embed(MODEL, ["hello"])


async def test_safetensors_give_what_the_published_onnx_file_does(provider, folder, tmp_path, monkeypatch):
    pytest.importorskip("onnx", reason="the `local` extra is not installed")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    shutil.rmtree(folder / "onnx")
    weights = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    (folder / "model.safetensors").symlink_to(weights)
    config = json.loads((folder / "config.json").read_text())
    for change in ({"hidden_act": "relu"}, {"architectures": ["BertForSequenceClassification"]}):
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(ConfigurationError, match="not a plain BERT encoder"):
            await provider.embed(str(folder), ["hello"])
    (folder / "config.json").write_text(json.dumps(config))

    texts = ["", "My dog is unwell.", "你好 🦜", "We took the puppy to the vet. " * 9, "word " * 600]
    ours, published = [(await provider.embed(model, texts))[0] for model in (str(folder), MODEL)]
    np.testing.assert_allclose(ours, published, atol=1e-4)
