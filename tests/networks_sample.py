"""Tiny pretrained networks, with random weights."""

import json

import torch
import transformers

PROCESSOR = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
SIZES = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def save_network(folder, family="vit", seed=0):
    torch.manual_seed(seed)
    if family == "vit":
        network = transformers.ViTForImageClassification(
            transformers.ViTConfig(image_size=16, patch_size=8, **SIZES)
        )
    else:
        config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
        network = transformers.ResNetForImageClassification(config)
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
    return network.eval()


def save_bert(folder, texts, seed=0):
    """A text encoder that knows the words of these texts, and its tokeniser."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(texts).split()))]
    tokeniser = transformers.BertTokenizer(vocab={word: place for place, word in enumerate(words)})
    torch.manual_seed(seed)
    config = transformers.BertConfig(
        vocab_size=len(words), initializer_range=0.5, max_position_embeddings=64, **SIZES
    )
    network = transformers.BertModel(config).eval()
    network.save_pretrained(folder)
    tokeniser.save_pretrained(folder)
    return network, tokeniser
