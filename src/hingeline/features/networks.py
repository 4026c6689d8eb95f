"""What the two networks share: PyTorch's threads and precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hingeline.errors import import_extra

torch: Any = import_extra("torch", "torch")


def uses_bfloat16(precision: str, device: Any) -> bool:
    """`auto` takes it only where the hardware has it: emulated, it is slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def torch_settings(n_threads: int) -> Iterator[None]:
    """With true float32 convolutions. A GPU's default rounds to 10 bits, so its features would differ."""
    convolutions = torch.backends.cudnn.conv
    before = torch.get_num_threads(), convolutions.fp32_precision
    torch.set_num_threads(n_threads)
    convolutions.fp32_precision = "ieee"
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        convolutions.fp32_precision = before[1]
