"""Each extractor on made-up pictures, at two counts: python -m benchmarks.extractors [job ...]

Both sides start from an array, but for `pixels`, which starts from JPEG files. The two networks run on
the device that HINGELINE_DEVICE names, and a GPU gets twenty times the pictures.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.duel import SIZES, duel, main
from benchmarks.images import in_threads, opencv_hog
from hingeline.features import HOG, Backbone, BagOfWords, ColorHistogram, ConvNet, Pixels

DEVICE = os.environ.get("HINGELINE_DEVICE", "cpu")
MORE = 1 if DEVICE == "cpu" else 20
cv2.setNumThreads(1)  # it gets a thread a core from `in_threads`


def pictures(count, height, width):
    """Smooth blotches with some grain."""
    random = np.random.default_rng(0)
    coarse = random.integers(30, 226, (min(count, 500), 6, 8, 3), np.uint8)
    smooth = np.stack([cv2.resize(each, (width, height)) for each in coarse])
    return np.resize(
        smooth + random.integers(20, size=smooth.shape, dtype=np.uint8), (count, height, width, 3)
    )


def race(name, count, shape, ours, peers, check=None, given=lambda images: images):
    for side in (ours, *peers.values()):  # kernels and libraries load on first use
        side(given(pictures(count, *shape)))
    for size in SIZES:
        images = given(pictures(count * size, *shape))
        theirs = {label: partial(peer, images) for label, peer in peers.items()}
        job = f"{name}: {len(images):,} of {shape[0]} × {shape[1]}"
        yield duel(job, partial(ours, images), theirs, check, limit=120)


def same_shape(ours, theirs):
    assert ours.shape == theirs.shape


def close(ours, theirs, within):
    assert np.linalg.norm(ours - theirs) < within * np.linalg.norm(theirs)


def pixels():
    def saved(images):
        paths = [str(Path(folder) / f"{row}.jpg") for row in range(len(images))]
        assert all(map(cv2.imwrite, paths, images))
        return paths

    def read(reduced, size, path):
        image = cv2.imread(path, reduced)
        return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)[..., ::-1].ravel() / np.float32(
            255
        )

    with tempfile.TemporaryDirectory() as folder:
        # OpenCV decodes at the least scale that keeps enough pixels. The first size needs no resizing.
        for size, reduced in (((30, 40), cv2.IMREAD_REDUCED_COLOR_8), ((32, 32), cv2.IMREAD_REDUCED_COLOR_4)):
            ours, peers = (
                Pixels(size).fit_transform,
                {"OpenCV": partial(in_threads, partial(read, reduced, size))},
            )
            name = f"pixels to {size[0]} × {size[1]}"
            yield from race(name, 300, (240, 320), ours, peers, partial(close, within=0.05), saved)


def color():
    def histogram(image):
        hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
        counts = cv2.calcHist([hsv], [0, 1, 2], None, [12, 3, 3], [0, 180, 0, 256, 0, 256])
        return np.sqrt(counts.ravel() / image[..., 0].size)

    peers = {"OpenCV": partial(in_threads, histogram)}
    yield from race("color", 2000, (48, 60), ColorHistogram().fit_transform, peers)


def hog():
    ours, peers = HOG(interpolate=True).fit_transform, {"OpenCV": partial(in_threads, opencv_hog(72, 8))}
    yield from race("hog", 2000, (72, 72), ours, peers, same_shape)


def words():
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.decomposition import PCA

    def patches(images):
        windows = np.lib.stride_tricks.sliding_window_view(images, (6, 6), (1, 2))
        rows = windows.astype(np.float32).reshape(-1, 108)
        rows -= rows.mean(axis=1, keepdims=True)
        return rows / np.sqrt(rows.var(axis=1, keepdims=True) + 10)

    def peer(images):
        sample = patches(images[:128])
        whiten = PCA(40, whiten=True).fit(sample)
        vocabulary = MiniBatchKMeans(300, n_init=1, random_state=0).fit(whiten.transform(sample))
        batches = np.array_split(images, -(-len(images) // 32))
        found = np.concatenate([vocabulary.predict(whiten.transform(patches(batch))) for batch in batches])
        return np.sqrt([np.bincount(row, minlength=300) / len(row) for row in found.reshape(len(images), -1)])

    ours = BagOfWords(300, "patches", "hard", 1).fit_transform
    yield from race("words", 1000, (30, 30), ours, {"scikit-learn": peer}, same_shape)


def convnet():
    import torch
    from torch import nn

    def peer(images):
        X, y = torch.from_numpy(images).to(DEVICE).permute(0, 3, 1, 2) / 64 - 2, labels(images)
        y, layers = torch.from_numpy(y).to(DEVICE), []
        for inputs, outputs in ((3, 32), (32, 64), (64, 128), (128, 64)):
            pool = [nn.MaxPool2d(2)] * (inputs < 128)
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), *pool, nn.BatchNorm2d(outputs), nn.ReLU()]
        body = nn.Sequential(*layers, nn.Flatten())
        network = nn.Sequential(body, nn.Linear(64 * 9, 5)).to(DEVICE, memory_format=torch.channels_last)
        optimiser = torch.optim.AdamW(network.parameters())
        for rows in torch.randperm(len(X)).split(min(128, len(X) // 32)):
            nn.functional.cross_entropy(network(X[rows]), y[rows]).backward()
            optimiser.step()
            optimiser.zero_grad()
        with torch.inference_mode():
            return torch.cat([body.eval()(batch) for batch in X.split(256)]).cpu().numpy()

    def labels(images):
        return np.arange(len(images)) % 5

    def ours(images):
        return ConvNet(epochs=1, hold_out=0, device=DEVICE).fit_transform(images, labels(images))

    yield from race("convnet", 1000 * MORE, (24, 24), ours, {"a PyTorch loop": peer}, same_shape)


def backbone():
    """A small vision transformer with random weights, which cost as much as trained ones."""
    import torch
    from transformers import ViTConfig, ViTImageProcessorPil, ViTModel

    network = ViTModel(ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)).eval()
    processor = ViTImageProcessorPil()

    @torch.inference_mode()
    def peer(images):
        batches = (
            processor(list(batch), return_tensors="pt") for batch in np.split(images, len(images) // 16)
        )
        return np.concatenate([network(**batch.to(DEVICE)).pooler_output.cpu() for batch in batches])

    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        processor.save_pretrained(folder)
        network.to(DEVICE)
        ours, peers = (
            Backbone(folder, device=DEVICE).fit(pictures(1, 240, 320)),
            {"a transformers loop": peer},
        )
        yield from race("backbone", 16 * MORE, (240, 320), ours.transform, peers, partial(close, within=5e-3))


if __name__ == "__main__":
    main([pixels, color, hog, words, convnet, backbone])
