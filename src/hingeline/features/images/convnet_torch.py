"""The convolutional network in PyTorch. Hingeline's own loss supplies the gradient at the scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hingeline.base.threads import thread_count
from hingeline.data.devices import torch_device
from hingeline.errors import InputError
from hingeline.features.images.base import Batch, Encoder
from hingeline.features.images.convnet import GRID, POOLED_LAYERS
from hingeline.features.job import Job
from hingeline.features.networks import torch, torch_settings, uses_bfloat16
from hingeline.objective.losses import make_loss

functional = torch.nn.functional
Kernels = Sequence[tuple[int, int, int, int]]

_PEAK_STEP = 4e-3
_WEIGHT_DECAY = 0.05
_SCORE_SCALE = 0.25  # keeps the first steps of the wide top layer from overshooting
_EPSILON = 1e-5
_EPOCHS_BEFORE_SHIFTS = 8  # shorter courses do not overfit, and shifted pictures only slow them


@dataclass(frozen=True)
class Course:
    loss: str
    epochs: int
    flip: bool
    precision: str
    seed: int


class _Layer:
    """A convolution with batch normalisation, in training."""

    def __init__(self, shape: tuple[int, int, int, int], rng: np.random.Generator, device: Any) -> None:
        start = rng.standard_normal(shape, np.float32) / math.sqrt(3 * math.prod(shape[1:]))
        self.kernel = torch.from_numpy(start).to(device, memory_format=torch.channels_last).requires_grad_()
        self.bias = torch.zeros(shape[0], device=device, requires_grad=True)
        self.mean, self.variance = torch.zeros(shape[0], device=device), torch.ones(shape[0], device=device)
        self.gain = torch.ones(shape[0], device=device)  # fixed: a positive gain commutes with max pooling

    def normalise(self, values: Any) -> Any:
        return functional.batch_norm(
            values, self.mean, self.variance, self.gain, self.bias, True, eps=_EPSILON
        )

    def folded(self) -> list[Any]:
        scale = (self.variance + _EPSILON).rsqrt()
        return [(self.kernel * scale[:, None, None, None]).reshape(-1), self.bias - self.mean * scale]


def train(pictures: np.ndarray, labels: np.ndarray, shapes: Kernels, course: Course, job: Job) -> np.ndarray:
    """AdamW with one rise and fall of the step size. The top layer is thrown away afterwards."""
    settings = replace(job.settings, loss=course.loss, random_state=course.seed)
    loss = make_loss(settings.loss, settings.multiclass, int(labels.max()) + 1)
    device, rng = torch_device(job.device or "cpu", "float32"), np.random.default_rng(course.seed)
    layers = [_Layer(shape, rng, device) for shape in shapes]
    kernels, finishers = [layer.kernel for layer in layers], [layer.normalise for layer in layers]
    length = _forward(_inputs(pictures[:1], device), kernels, [lambda values: values] * len(layers)).shape[1]
    top = torch.zeros((length, loss.n_outputs), device=device, requires_grad=True)
    offsets = torch.zeros(loss.n_outputs, device=device, requires_grad=True)
    groups = [
        {"params": [*kernels, top], "weight_decay": _WEIGHT_DECAY},
        {"params": [offsets, *(layer.bias for layer in layers)], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=device.type in ("cpu", "cuda"))
    per_epoch = max(1, len(labels) // min(128, max(16, len(labels) // 32)))
    steps, half_precision = course.epochs * per_epoch, uses_bfloat16(course.precision, device)
    batches = (
        rows for _ in range(course.epochs) for rows in np.array_split(rng.permutation(len(labels)), per_epoch)
    )
    with torch_settings(thread_count(job.n_jobs)), torch.enable_grad():
        for step, rows in enumerate(batches):
            for group in optimiser.param_groups:
                group["lr"] = _PEAK_STEP * float(np.interp(step + 0.5, [0, 0.2 * steps, steps], [0, 1, 0]))
            with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
                features = _forward(_inputs(_varied(pictures[rows], course, rng), device), kernels, finishers)
            scores = _SCORE_SCALE * features.float() @ top + offsets
            scores.backward(
                loss.gradient(scores.detach(), torch.from_numpy(labels[rows]).to(device)) / len(rows)
            )
            optimiser.step()
            optimiser.zero_grad()
            job.report("training the network", step + 1, steps)
    weights = torch.cat([part for layer in layers for part in layer.folded()]).detach().cpu().numpy()
    if not np.isfinite(weights).all():
        raise InputError("the network diverged: try convnet:precision=float32")
    return weights


def encoder(weights: np.ndarray, shapes: Kernels, device_name: str | None) -> Encoder:
    """Always in float32, so that a saved model gives the same features on any machine."""
    device = torch_device(device_name or "cpu", "float32")
    parts = torch.tensor(weights, device=device).split(
        [n for shape in shapes for n in (math.prod(shape), shape[0])]
    )
    kernels = [
        part.view(shape).to(memory_format=torch.channels_last)
        for part, shape in zip(parts[::2], shapes, strict=True)
    ]
    finishers = [bias[:, None, None].add for bias in parts[1::2]]

    def encode(batch: Batch, out: np.ndarray) -> None:
        out[:] = _forward(_inputs(batch, device), kernels, finishers).cpu().numpy()

    return encode


def _forward(values: Any, kernels: Sequence[Any], finishers: Sequence[Callable[[Any], Any]]) -> Any:
    for depth, (kernel, finish) in enumerate(zip(kernels, finishers, strict=True)):
        values = functional.conv2d(values, kernel, padding=1)
        if depth < POOLED_LAYERS:  # pooling first leaves a quarter of the values to normalise
            values = functional.max_pool2d(values, 2, ceil_mode=True)
        values = finish(values).relu_()
    if max(values.shape[2:]) > GRID:
        values = functional.adaptive_avg_pool2d(values, [min(GRID, side) for side in values.shape[2:]])
    return values.permute(0, 2, 3, 1).flatten(1)


def _inputs(pictures: Batch, device: Any) -> Any:
    stacked = np.array(pictures, order="C")
    values = torch.from_numpy(stacked.reshape(*stacked.shape[:3], -1)).to(device)
    return values.permute(0, 3, 1, 2) / 64.0 - 2.0


def _varied(pictures: np.ndarray, course: Course, rng: np.random.Generator) -> np.ndarray:
    """The batch with some pictures mirrored and all shifted a little, as the course allows."""
    n, height, width = pictures.shape[:3]
    if course.flip:
        pictures[::2] = pictures[::2, :, ::-1]
    if course.epochs <= _EPOCHS_BEFORE_SHIFTS:
        return pictures
    rows, columns = (
        (np.arange(side) + rng.integers(-(side // 12), side // 12 + 1, (n, 1))).clip(0, side - 1)
        for side in (height, width)
    )
    return pictures[np.arange(n)[:, None, None], rows[:, :, None], columns[:, None, :]]
