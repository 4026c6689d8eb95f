"""Loading a transformers network, for images or text: safetensors weights only, and no remote code."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hingeline.errors import InputError, MissingExtraError, import_extra
from hingeline.features.network_files import NetworkFiles, first_line
from hingeline.features.networks import torch

transformers: Any = import_extra("transformers", "torch")

_UNUSED = ("num_batches_tracked", "mask_token")


class Loaded(NamedTuple):
    network: Any
    absent: set[str]  # weights that the checkpoint lacks, which were drawn at random
    has_pooler: bool


def load_network(files: NetworkFiles, kind: str, part: str = "") -> Loaded:
    """`kind` says in an error what was wanted. If the network has this `part`, only that needs weights."""
    with loading(files, kind):
        network, report = transformers.AutoModel.from_pretrained(
            files.folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            # Faster than fused attention at these lengths, and a config cannot name a kernel to fetch.
            attn_implementation="eager",
            output_loading_info=True,
        )
    # Classifiers such as ViT lack only a pooler.
    absent = {name for name in report["missing_keys"] if not name.endswith(_UNUSED)}
    if part and hasattr(network, part):
        absent = {name for name in absent if name.startswith(part)}
    if needed := sorted(name for name in absent if "pooler" not in name and f"{part}.head." not in name):
        raise InputError(f"{files.source}: the checkpoint lacks weights that the network needs: {needed[0]}")
    for layer in network.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(_linear, layer.weight, layer.bias)
    return Loaded(network.eval(), set(report["missing_keys"]), not absent)


def _linear(weight: Any, bias: Any, values: Any) -> Any:
    """A linear layer. In float32 on a CPU it avoids PyTorch's usual BLAS, which is slower on AMD processors.

    With AVX-512 it runs as a 1×1 convolution, which goes to oneDNN; the dilation only forces that route.
    Without, NumPy's BLAS is the fastest.
    """
    if not (values.is_cpu and values.ndim == 3) or torch.is_autocast_enabled("cpu"):
        return torch.nn.functional.linear(values, weight, bias)
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        products = torch.from_numpy(values.flatten(0, 1).detach().numpy() @ weight.detach().numpy().T)
        return (products if bias is None else products.add_(bias)).unflatten(0, values.shape[:2])
    planes = torch.nn.functional.conv2d(
        values[:, :, None].permute(0, 3, 1, 2), weight[..., None, None], bias, dilation=2
    )
    return planes.permute(0, 2, 3, 1)[:, :, 0].contiguous()


def fingerprint(network: Any, absent: set[str], preparation: object) -> str:
    """Of the weights, and of plain values that show how input is prepared.

    Tensors are hashed one by one and sorted, since transformers renames them between releases.
    """
    digests = [
        hashlib.sha256(np.ascontiguousarray(tensor.numpy()).data).digest()
        for name, tensor in network.state_dict().items()
        if name not in absent and tensor.is_floating_point()
    ]
    return hashlib.sha256(b"".join(sorted(digests)) + repr(preparation).encode()).hexdigest()


@contextmanager
def loading(files: NetworkFiles, kind: str) -> Iterator[None]:
    """Without the library's bars and its report on unused weights, and with its errors on one line.

    The files are on disk by now. A configuration can name other repositories, so the hub is shut meanwhile.
    """
    logging, hub = transformers.logging, import_extra("huggingface_hub.constants", "torch")
    was_offline, hub.HF_HUB_OFFLINE = hub.HF_HUB_OFFLINE, True  # type: ignore[attr-defined]
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    except MissingExtraError:
        raise
    except Exception as error:  # the formats and the models each raise their own kinds
        if isinstance(error, ImportError) and (package := re.search(r"pip install ([\w-]+)", str(error))):
            raise MissingExtraError(f"{files.source} needs {package[1]}: run  {package[0]}") from error
        raise InputError(f"{files.source}: cannot be loaded as {kind}: {first_line(error)}") from error
    finally:
        hub.HF_HUB_OFFLINE = was_offline  # type: ignore[attr-defined]
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
