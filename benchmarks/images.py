"""Image features against OpenCV, scikit-image and transformers: python -m benchmarks.images [job ...]"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import FASHION, unpacked
from benchmarks.timing import best_time, print_table
from hingeline.base.threads import thread_count
from hingeline.features import HOG, Backbone
from hingeline.readers.images.sources import open_images

CORES = thread_count(None)
DINO = "facebook/dinov2-small"


def hog():
    """Per image. OpenCV gets a thread a core; scikit-image holds the GIL, so it is timed on one."""
    import cv2
    from skimage.feature import hog as skimage_hog

    cv2.setNumThreads(1)
    photos = open_images(unpacked("caltech101.tar.gz") / "train")
    for side, cell, copies in ((32, 4, 20), (128, 8, 2)):
        pixels = (photos.pixels(row) for row in range(0, len(photos), 6))
        colour = np.stack(
            [cv2.resize(p, (side, side), interpolation=cv2.INTER_AREA) for p in pixels if p.ndim == 3]
        )
        colour = np.concatenate([colour] * copies)
        for tone, images in (("grey", colour[..., 1].copy()), ("colour", colour)):
            axis = -1 if images.ndim == 4 else None
            theirs = lambda image, c=cell, a=axis: skimage_hog(image, 9, (c, c), (2, 2), channel_axis=a)  # noqa: E731
            slow, expected = _per_image(
                lambda some, f=theirs: np.array([f(image) for image in some]), images[:50]
            )
            ours, found = _per_image(HOG(cell=cell).fit_transform, images)
            np.testing.assert_allclose(found[:50], expected, atol=1e-6)
            yield _race(f"HOG {side} px {tone}, hard bins", ours, "scikit-image", slow, "µs")
            opencv, _ = _per_image(
                lambda some, c=cell: in_threads(opencv_hog(some.shape[1], c), some), images
            )
            ours, _ = _per_image(HOG(cell=cell, interpolate=True).fit_transform, images)
            yield _race(f"HOG {side} px {tone}, shared votes", ours, "OpenCV", opencv, "µs")


def cifar_hog():
    """From folders to test scores. Hingeline tunes C and tries mirrors; the peer makes one default fit."""
    import cv2
    from sklearn.linear_model import LogisticRegression

    cv2.setNumThreads(1)
    folder = unpacked("cifar10-jpeg.tar.xz")
    ours = _command(folder, "--features", "hog,color")
    describe = opencv_hog(32, 4)

    def features(path):
        image = cv2.imread(str(path))
        counts = cv2.calcHist(
            [cv2.cvtColor(image, cv2.COLOR_BGR2HSV)], [0, 1, 2], None, [8, 4, 4], [0, 180, 0, 256, 0, 256]
        )
        return np.concatenate([describe(image), np.sqrt(counts.ravel() / counts.sum())])

    def read(part):
        paths = sorted((folder / part).glob("*/*.jpg"))
        return in_threads(features, paths), [path.parent.name for path in paths]

    def peer():
        return LogisticRegression().fit(*read("train")).score(*read("test"))

    theirs, accuracy = best_time(peer, budget=0)
    outcome = f"OpenCV and LogisticRegression {theirs:.1f} s, {accuracy:.1%}"
    yield "CIFAR-10, hog,color", ours, outcome, f"{theirs / ours.seconds:.1f}×"


def cifar_words():
    yield "CIFAR-10, words", _command(unpacked("cifar10-jpeg.tar.xz"), "--features", "words"), "", ""


def caltech():
    yield "Caltech-101, no options", _command(unpacked("caltech101.tar.gz")), "", ""


def backbone_speed():
    """On a sample of the photos, with both networks already loaded."""
    import torch
    from PIL import Image
    from transformers import AutoModel
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    paths = open_images(unpacked("caltech101.tar.gz") / "train").items[::63][:48]
    processor, network = AutoImageProcessor.from_pretrained(DINO), AutoModel.from_pretrained(DINO)

    @torch.inference_mode()
    def loop(paths):
        batches = (
            [Image.open(path).convert("RGB") for path in paths[i : i + 16]] for i in range(0, len(paths), 16)
        )
        return np.concatenate(
            [network(**processor(batch, return_tensors="pt")).pooler_output.numpy() for batch in batches]
        )

    theirs, expected = _per_image(loop, paths)
    ours, found = _per_image(Backbone(DINO).fit(paths).transform, paths)
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    yield _race(
        f"{DINO} (relative error {error:.0e})", ours / 1000, "a transformers loop", theirs / 1000, "ms"
    )


def backbone():
    """Then the same photos again, with another loss, from the cache."""
    command = unpacked("caltech101.tar.gz"), "--features", DINO
    with tempfile.TemporaryDirectory() as cache:
        yield f"Caltech-101, {DINO}", _command(*command, cache=cache), "", ""
        yield "again, with another loss", _command(*command, "--loss", "squared_hinge", cache=cache), "", ""


def convnet():
    files = [
        FASHION / f"{part}-{kind}-ubyte.gz"
        for part in ("train", "t10k")
        for kind in ("images-idx3", "labels-idx1")
    ]
    given = files[0], "--labels", files[1], "--test", files[2], "--test-labels", files[3]
    yield "Fashion-MNIST, convnet", _command(*given, "--features", "convnet"), "", ""


class Trained(NamedTuple):
    seconds: float
    usage: resource.struct_rusage
    scores: dict

    def __str__(self):
        return (
            f"{self.seconds:.1f} s ({self.usage.ru_utime + self.usage.ru_stime:.0f} s of processor), "
            f"{self.usage.ru_maxrss * 1024 / 1e9:.1f} GB, "
            f"{self.scores['accuracy']:.1%} ({self.scores['balanced_accuracy']:.1%} per class)"
        )


def _command(*arguments, cache=None):
    """`hingeline train`, which also scores the test images. Unless one is given, its cache is empty."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"HINGELINE_CACHE": cache or scratch, "HINGELINE_CACHE_MB": ""}
        command = [sys.executable, "-m", "hingeline", "train", *arguments, "--json", "-o", f"{scratch}/m.hl"]
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            printed, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
        return Trained(time.perf_counter() - start, usage, json.loads(printed)["test"])


def _per_image(function, images):
    function(images[:2])  # loads compiled code
    seconds, result = best_time(lambda: function(images), budget=0.7)
    return 1e6 * seconds / len(images), result


def _race(job, ours, peer, theirs, unit):
    return job, f"{ours:.1f} {unit}", f"{peer} {theirs:.1f} {unit}", f"{theirs / ours:.1f}×"


def opencv_hog(side, cell):
    import cv2

    return cv2.HOGDescriptor((side, side), (2 * cell, 2 * cell), (cell, cell), (cell, cell), 9).compute


def in_threads(function, items):
    """One long task a core, so that the peer pays nothing for scheduling."""
    out = np.empty((len(items), len(function(items[0]))), np.float32)

    def work(rows):
        for row in rows:
            out[row] = function(items[row])

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(work, np.array_split(np.arange(len(items)), CORES)))
    return out


JOBS = {
    job.__name__: job for job in (hog, cifar_hog, cifar_words, caltech, backbone_speed, backbone, convnet)
}

if __name__ == "__main__":
    rows = (row for name in sys.argv[1:] or JOBS for row in JOBS[name]())
    print_table(("job", "Hingeline", "peer", "ratio"), rows)
