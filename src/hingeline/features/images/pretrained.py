"""Loading and running a transformers vision model."""

import itertools
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hingeline.data.devices import torch_device
from hingeline.errors import MissingExtraError, import_extra
from hingeline.features.images.base import Batch, Encoder
from hingeline.features.network_files import NetworkFiles, first_line
from hingeline.features.networks import torch, uses_bfloat16
from hingeline.features.pretrained import fingerprint, load_network, loading, transformers

_KIND = "an image network"
# A fixed picture shows what the preprocessing does, however its settings are spelled.
_PROBE = (np.arange(48 * 64 * 3) * 37 % 251).astype(np.uint8).reshape(48, 64, 3)
_DINOV3: dict[str, Any] = {  # its steps, with their defaults
    "do_resize": True,
    "size": {"height": 224, "width": 224},
    "resample": Image.Resampling.BILINEAR,
    "do_center_crop": False,
    "crop_size": {"height": 224, "width": 224},
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
}


class Pretrained:
    def __init__(self, files: NetworkFiles) -> None:
        self._files = files
        with loading(files, _KIND):
            self._processor = _image_processor(files.folder)
            probed = self.preprocess(_PROBE)
        network, absent, self._has_pooler = load_network(files, _KIND, "vision_model")
        outline = np.round(probed.mean(axis=(-2, -1), dtype=np.float64), 2) + 0.0
        self.fingerprint = fingerprint(network, absent, (probed.shape, outline.tolist()))
        self._network = getattr(network, "vision_model", network)  # CLIP has a text half too
        # Fine-tuned to classify, it has lost that half, and has learnt to be read by the mean of its patches.
        self._means_patches = any(name.startswith("text_model") for name in absent)
        self._is_masking = network.config.model_type == "vit_mae"
        if self._is_masking:
            network.embeddings.config.mask_ratio = 0.0

    def preprocess(self, pixels: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(pixels).convert("RGB")
        return np.asarray(self._processor(images=picture, return_tensors="pt")["pixel_values"][0])

    def probe(self) -> dict[str, int]:
        """The side of the network's input, and the length of its features."""
        inputs = self.preprocess(_PROBE)
        with loading(self._files, _KIND):
            return {
                "side": min(inputs.shape[-2:]),
                "length": self._features(torch.tensor(inputs[None])).shape[1],
            }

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

    def parts(self, inputs: np.ndarray) -> np.ndarray | None:
        """(rows, columns, features) that add up to one image's features, if those are a mean over places."""
        with torch.inference_mode():
            states, pooled = self._outputs(torch.tensor(inputs[None], device=self._device))
            grid = states[0].permute(1, 2, 0) if states.ndim == 4 else _as_grid(states[0])
            if grid is None or grid.shape[2] != pooled.shape[1]:
                return None
            mean, norm = grid.mean(dim=(0, 1)), getattr(self._network, "layernorm", None)
            if states.ndim == 4 and norm is not None:  # ConvNeXt normalises the mean, which keeps it a sum
                spread = (mean.var(unbiased=False) + norm.eps).sqrt()
                grid = (grid - grid.mean(dim=2, keepdim=True)) / spread * norm.weight + norm.bias
            parts = (grid / math.prod(grid.shape[:2])).cpu().numpy()
        is_sum = np.allclose(parts.sum(axis=(0, 1)), pooled[0].cpu().numpy(), rtol=1e-3, atol=1e-3)
        return parts if is_sum else None

    @property
    def _device(self) -> Any:
        return next(self._network.parameters()).device

    def _features(self, inputs: Any) -> np.ndarray:
        with torch.inference_mode():
            return self._outputs(inputs)[1].float().cpu().numpy()

    def _outputs(self, inputs: Any) -> tuple[Any, Any]:
        """The last layer's states, and what they pool to."""
        extras = {}
        if self._is_masking:  # it shuffles the patches by this noise, even when it hides none
            places = torch.arange(self._network.embeddings.patch_embeddings.num_patches, device=inputs.device)
            extras["noise"] = places.expand(len(inputs), -1)
        output = self._network(pixel_values=inputs, **extras)
        states, embeddings = output.last_hidden_state, getattr(self._network, "embeddings", None)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        if self._means_patches:
            states = states[:, int(hasattr(embeddings, "class_embedding")) :]
            pooled = states.mean(dim=1)
        elif pooled is None and states.ndim == 4:
            pooled = states.mean(dim=(2, 3))
        elif pooled is None:
            pooled = states[:, 0] if hasattr(embeddings, "cls_token") else states.mean(dim=1)
        return states, pooled.flatten(1)


def _as_grid(tokens: Any) -> Any:
    side = math.isqrt(len(tokens))
    return tokens.unflatten(0, (side, side)) if side**2 == len(tokens) else None


def _image_processor(folder: Path) -> Any:
    """Always a Pillow one, so that features do not depend on whether torchvision is installed."""
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    config = json.loads((folder / "config.json").read_bytes())
    if "pretrained_cfg" in config:
        _require_timm(str(config.get("architecture")))
    elif (own := folder / "preprocessor_config.json").exists():
        given = json.loads(own.read_bytes())
        if str(given.get("image_processor_type")).startswith("DINOv3"):  # which transformers lacks for Pillow
            stated = {name: value for name, value in given.items() if name in _DINOV3 and value is not None}
            return transformers.BitImageProcessorPil(**_DINOV3 | stated)
    return AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, backend="pil")


def _require_timm(architecture: str) -> None:
    if ":" in architecture:
        raise ValueError(f"its architecture, {architecture}, is another repository or folder")
    try:
        import_extra("timm", "timm")
    except RuntimeError as error:
        raise MissingExtraError(
            f"timm needs a torchvision that was built for this PyTorch ({first_line(error)}): "
            "run  pip install --upgrade torch torchvision"
        ) from error
