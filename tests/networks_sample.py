"""Tiny pretrained networks, with random weights."""

import json

import torch
import transformers

PROCESSOR = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}


def save_network(folder, family="vit", seed=0):
    torch.manual_seed(seed)
    if family == "vit":
        sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        network = transformers.ViTForImageClassification(
            transformers.ViTConfig(image_size=16, patch_size=8, **sizes)
        )
    else:
        config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
        network = transformers.ResNetForImageClassification(config)
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
    return network.eval()
