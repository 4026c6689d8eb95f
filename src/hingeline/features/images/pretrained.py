"""Loading and running a transformers vision model: safetensors weights only, and no remote code."""

import hashlib
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from hingeline.data.devices import torch_device
from hingeline.errors import InputError, import_extra
from hingeline.features.images.base import Batch, Encoder
from hingeline.features.images.networks import torch, uses_bfloat16

transformers: Any = import_extra("transformers", "torch")

_UNUSED = ("num_batches_tracked", "mask_token")
# A fixed picture shows what the preprocessing does, however its settings are spelled.
_PROBE = (np.arange(48 * 64 * 3) * 37 % 251).astype(np.uint8).reshape(48, 64, 3)


class Pretrained:
    def __init__(self, source: str) -> None:
        self.source = source
        with _loading(source):
            self._processor = _image_processor(source)
            network, report = transformers.AutoModel.from_pretrained(
                source,
                trust_remote_code=False,
                use_safetensors=True,
                dtype=torch.float32,
                # Faster than fused attention at these lengths, and a config cannot name a kernel to fetch.
                attn_implementation="eager",
                output_loading_info=True,
            )
        # Weights that a checkpoint lacks are drawn at random. Classifiers such as ViT lack only a pooler.
        absent = {name for name in report["missing_keys"] if not name.endswith(_UNUSED)}
        if needed := sorted(name for name in absent if "pooler" not in name):
            raise InputError(f"{source}: the checkpoint lacks weights that the network needs: {needed[0]}")
        self._has_pooler = not absent
        self.fingerprint = _fingerprint(network, set(report["missing_keys"]), self.preprocess(_PROBE))
        self._network = getattr(network, "vision_model", network).eval()  # CLIP has a text half too
        for layer in self._network.modules():
            if type(layer) is torch.nn.Linear:
                layer.forward = partial(_linear, layer.weight, layer.bias)

    def preprocess(self, pixels: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(pixels).convert("RGB")
        return np.asarray(self._processor(images=picture, return_tensors="np")["pixel_values"][0])

    def probe(self) -> tuple[int, int]:
        """The side of the network's input, and the length of its features."""
        inputs = self.preprocess(_PROBE)
        with _loading(self.source):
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


def _linear(weight: Any, bias: Any, values: Any) -> Any:
    """A linear layer. In float32 on a CPU it runs as a 1×1 convolution, which PyTorch hands to oneDNN:
    its usual BLAS is under half as fast on AMD processors. The dilation only forces that route."""
    if not (values.is_cpu and values.ndim == 3) or torch.is_autocast_enabled("cpu"):
        return torch.nn.functional.linear(values, weight, bias)
    planes = torch.nn.functional.conv2d(
        values[:, :, None].permute(0, 3, 1, 2), weight[..., None, None], bias, dilation=2
    )
    return planes.permute(0, 2, 3, 1)[:, :, 0].contiguous()


def _image_processor(source: str) -> Any:
    """Always the Pillow one, so that features do not depend on whether torchvision is installed."""
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(source, trust_remote_code=False, backend="pil")


def _fingerprint(network: Any, absent: set[str], probed: np.ndarray) -> str:
    """Tensors are hashed one by one and sorted, since transformers renames them between releases."""
    digests = [
        hashlib.sha256(np.ascontiguousarray(tensor.numpy()).data).digest()
        for name, tensor in network.state_dict().items()
        if name not in absent and tensor.is_floating_point()
    ]
    outline = np.round(probed.mean(axis=(-2, -1), dtype=np.float64), 2) + 0.0
    return hashlib.sha256(
        b"".join(sorted(digests)) + repr((probed.shape, outline.tolist())).encode()
    ).hexdigest()


@contextmanager
def _loading(source: str) -> Iterator[None]:
    """Without the library's bars and its report on unused weights, and with its errors on one line."""
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    except Exception as error:  # the hub, the formats and the models each raise their own kinds
        cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise InputError(f"{source}: cannot be loaded as an image network: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
