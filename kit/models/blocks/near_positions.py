"""DeBERTa scores every token against 512 relative positions, of which a short text has few. This skips the others."""

from typing import Any


def skip_far_positions(network: Any) -> None:
    """The results stay the same, and other architectures are left as they are."""
    if network.config.model_type == "deberta-v2" and getattr(network.config, "relative_attention", False):
        for layer in network.base_model.encoder.layer:
            layer.attention.self.register_forward_pre_hook(_keep_near, with_kwargs=True)


def _keep_near(attention: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    table = options["rel_embeddings"]
    middle = len(table) // 2
    span = attention.pos_ebd_size = min(middle, arguments[0].shape[1])
    return arguments, options | {"rel_embeddings": table[middle - span : middle + span]}
