"""The convolutional network in PyTorch. Hingeline's own loss supplies the gradient at the scores."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hingeline.base.threads import thread_count
from hingeline.data.devices import torch_device
from hingeline.errors import InputError
from hingeline.features.images.base import Batch, Encoder
from hingeline.features.images.convnet import GRID, POOLED_LAYERS, output_layout
from hingeline.features.job import Job
from hingeline.features.networks import torch, torch_settings, uses_bfloat16
from hingeline.objective.losses import make_loss

functional = torch.nn.functional
Kernels = Sequence[tuple[int, int, int, int]]

_PEAK_STEP = 4e-3
_WEIGHT_DECAY = 0.05
_SCORE_SCALE = 0.25  # keeps the first steps of the wide top layer from overshooting
_CACHED_PIXELS = 1 << 14  # at once on a CPU, so that the first layer's output stays in the cache
_EPSILON = 1e-5
_EPOCHS_BEFORE_SHIFTS = 8  # shorter courses do not overfit, and shifted pictures only slow them


@dataclass(frozen=True)
class Course:
    loss: str
    epochs: int
    flip: bool
    precision: str
    seed: int

    @property
    def shifts(self) -> bool:
        return self.epochs > _EPOCHS_BEFORE_SHIFTS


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


class _Student:
    """The network in training. A step reads only tensors on the device, so it never waits for the host."""

    def __init__(
        self, pictures: np.ndarray, labels: np.ndarray, shapes: Kernels, course: Course, job: Job
    ) -> None:
        settings = replace(job.settings, loss=course.loss, random_state=course.seed)
        self.device = device = torch_device(job.device or "cpu", "float32")
        self._loss = make_loss(settings.loss, settings.multiclass, int(labels.max()) + 1)
        self._course, self._half_precision = course, uses_bfloat16(course.precision, device)
        self._pictures, self._labels = _on_device(pictures, device), torch.from_numpy(labels).to(device)
        rng = np.random.default_rng(course.seed)
        self.layers = [_Layer(shape, rng, device) for shape in shapes]
        self._kernels = [layer.kernel for layer in self.layers]
        length = math.prod(output_layout(pictures.shape[1:3], shapes))
        self._top = torch.zeros((length, self._loss.n_outputs), device=device, requires_grad=True)
        self._offsets = torch.zeros(self._loss.n_outputs, device=device, requires_grad=True)
        groups = [
            {"params": [*self._kernels, self._top], "weight_decay": _WEIGHT_DECAY},
            {"params": [self._offsets, *(layer.bias for layer in self.layers)], "weight_decay": 0.0},
        ]
        self.step_size, is_fused = torch.zeros((), device=device), device.type in ("cpu", "cuda")
        self._optimiser = torch.optim.AdamW(groups, self.step_size, fused=is_fused)

    def step(self, lesson: Any) -> None:
        """`lesson` has a row for each picture of the batch: its place, its shifts and its direction."""
        values = _inputs(self._varied(lesson))
        with torch.autocast(self.device.type, torch.bfloat16, self._half_precision, cache_enabled=False):
            features = _forward(values, self._kernels, [layer.normalise for layer in self.layers])
        scores = torch.addmm(self._offsets, features.float(), self._top, alpha=_SCORE_SCALE)
        scores.backward(self._loss.gradient(scores.detach(), self._labels[lesson[:, 0]]) / len(lesson))
        self._optimiser.step()
        self._optimiser.zero_grad()

    def _varied(self, lesson: Any) -> Any:
        if not (self._course.flip or self._course.shifts):
            return self._pictures[lesson[:, 0]]
        height, width = self._pictures.shape[1:3]
        rows = (torch.arange(height, device=self.device) + lesson[:, 1:2]).clamp(0, height - 1)
        columns = (torch.arange(width, device=self.device) + lesson[:, 2:3]).clamp(0, width - 1)
        columns = torch.where(lesson[:, 3:] > 0, width - 1 - columns, columns)
        return self._pictures[lesson[:, :1, None], rows[:, :, None], columns[:, None, :]]


def train(pictures: np.ndarray, labels: np.ndarray, shapes: Kernels, course: Course, job: Job) -> np.ndarray:
    """AdamW with one rise and fall of the step size. The top layer is thrown away afterwards."""
    per_epoch = max(1, len(labels) // min(128, max(16, len(labels) // 32)))
    steps = course.epochs * per_epoch
    with torch_settings(thread_count(job.n_jobs)), torch.enable_grad():
        student = _Student(pictures, labels, shapes, course, job)
        for done, lesson in enumerate(_lessons(pictures.shape, per_epoch, course, student.device)):
            student.step_size.fill_(
                _PEAK_STEP * float(np.interp(done + 0.5, [0, 0.2 * steps, steps], [0, 1, 0]))
            )
            student.step(lesson)
            job.report("training the network", done + 1, steps)
    weights = torch.cat([part for layer in student.layers for part in layer.folded()]).detach().cpu().numpy()
    if not np.isfinite(weights).all():
        raise InputError("the network diverged: try convnet:precision=float32")
    return weights


def _lessons(shape: tuple[int, ...], per_epoch: int, course: Course, device: Any) -> Iterator[Any]:
    """Batches of one size, with some pictures mirrored and all shifted a little, as the course allows."""
    rng, count = np.random.default_rng([course.seed, 1]), shape[0] // per_epoch * per_epoch
    for _ in range(course.epochs):
        shifts = (
            rng.integers(-reach, reach + 1, count)
            for reach in (side // 12 * course.shifts for side in shape[1:3])
        )
        epoch = np.column_stack(
            [rng.permutation(shape[0])[:count], *shifts, np.arange(count) % 2 * course.flip]
        )
        yield from torch.from_numpy(epoch.reshape(per_epoch, -1, 4)).to(device)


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
        pictures = _on_device(batch, device)
        size = max(1, _CACHED_PIXELS // math.prod(pictures.shape[1:3])) if pictures.is_cpu else len(out)
        for start in range(0, len(out), size):
            features = _forward(_inputs(pictures[start : start + size]), kernels, finishers)
            out[start : start + size] = features.cpu().numpy()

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


def _on_device(pictures: Batch, device: Any) -> Any:
    """Still as bytes, shaped (n, height, width, channels)."""
    stacked = np.require(np.asarray(pictures), requirements=["C", "W"])
    return torch.from_numpy(stacked.reshape(*stacked.shape[:3], -1)).to(device)


def _inputs(pictures: Any) -> Any:
    return (pictures.permute(0, 3, 1, 2) / 64.0).sub_(2.0)
