"""The shape of a Llama model, read from its configuration. Other architectures are refused."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from threadkeep.providers.local.files import UnusableModelError, read_json


@dataclass(frozen=True)
class Llama:
    layers: int
    heads: int
    cache_heads: int
    head_size: int
    positions: int
    rope_theta: float
    norm_epsilon: float
    tied_embeddings: bool

    @classmethod
    def read(cls, folder: Path) -> Self:
        config = read_json(folder / "config.json")
        rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
        unsupported = {
            f"the {config.get('model_type')} architecture": config.get("model_type") != "llama",
            "scaled positions": rope.get("rope_type", rope.get("type", "default")) != "default",
            "biases": config.get("attention_bias") or config.get("mlp_bias"),
            "an activation other than SiLU": config.get("hidden_act", "silu") != "silu",
            "quantised weights": config.get("quantization_config"),
        }
        for feature, present in unsupported.items():
            if present:
                raise UnusableModelError(
                    f"it uses {feature}, and the local provider runs only plain Llama models such as SmolLM2"
                )
        heads = config["num_attention_heads"]
        return cls(
            layers=config["num_hidden_layers"],
            heads=heads,
            cache_heads=config.get("num_key_value_heads") or heads,
            head_size=config.get("head_dim") or config["hidden_size"] // heads,
            positions=config["max_position_embeddings"],
            rope_theta=rope.get("rope_theta") or config.get("rope_theta", 10_000),
            norm_epsilon=config["rms_norm_eps"],
            tied_embeddings=config.get("tie_word_embeddings", False),
        )
