"""Loading and running a transformers vision model."""

import itertools
from typing import Any

import numpy as np
from PIL import Image

from hingeline.data.devices import torch_device
from hingeline.features.images.base import Batch, Encoder
from hingeline.features.networks import torch, uses_bfloat16
from hingeline.features.pretrained import fingerprint, load_network, loading

_KIND = "an image network"
# A fixed picture shows what the preprocessing does, however its settings are spelled.
_PROBE = (np.arange(48 * 64 * 3) * 37 % 251).astype(np.uint8).reshape(48, 64, 3)


class Pretrained:
    def __init__(self, source: str) -> None:
        self.source = source
        with loading(source, _KIND):
            self._processor = _image_processor(source)
        network, absent, self._has_pooler = load_network(source, _KIND)
        probed = self.preprocess(_PROBE)
        outline = np.round(probed.mean(axis=(-2, -1), dtype=np.float64), 2) + 0.0
        self.fingerprint = fingerprint(network, absent, (probed.shape, outline.tolist()))
        self._network = getattr(network, "vision_model", network)  # CLIP has a text half too

    def preprocess(self, pixels: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(pixels).convert("RGB")
        return np.asarray(self._processor(images=picture, return_tensors="np")["pixel_values"][0])

    def probe(self) -> tuple[int, int]:
        """The side of the network's input, and the length of its features."""
        inputs = self.preprocess(_PROBE)
        with loading(self.source, _KIND):
            return min(inputs.shape[-2:]), self._features(torch.tensor(inputs[None])).shape[1]

    def encoder(self, device_name: str | None, precision: str) -> Encoder:
        device = torch_device(device_name or "cpu", "float32")
        half_precision = uses_bfloat16(precision, device)
        self._network.to(device, memory_format=torch.channels_last)

        def encode(batch: Batch, out: np.ndarray) -> None:
            # Some preprocessors keep each image's proportions, and only equal shapes can be stacked.
            runs = (torch.from_numpy(np.stack(list(run))) for _, run in itertools.groupby(batch, np.shape))
            with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
                np.concatenate([self._features(run.to(device)) for run in runs], out=out)

        return encode

    def _features(self, inputs: Any) -> np.ndarray:
        with torch.inference_mode():
            output = self._network(pixel_values=inputs)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        if pooled is None:
            states = output.last_hidden_state
            has_class_token = hasattr(getattr(self._network, "embeddings", None), "cls_token")
            if states.ndim == 4:
                pooled = states.mean(dim=(2, 3))
            else:
                pooled = states[:, 0] if has_class_token else states.mean(dim=1)
        return pooled.flatten(1).float().cpu().numpy()


def _image_processor(source: str) -> Any:
    """Always the Pillow one, so that features do not depend on whether torchvision is installed."""
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(source, trust_remote_code=False, backend="pil")
