"""Image features against OpenCV, scikit-image and transformers: python -m benchmarks.images [job ...]"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.datasets import FASHION, unpacked
from benchmarks.duel import limited
from benchmarks.timing import best_time, print_table
from hingeline.base.threads import thread_count
from hingeline.features import HOG, Backbone
from hingeline.readers.images.sources import open_images
from hingeline.results.evaluation import evaluate
from hingeline.training import train

CORES = thread_count(None)
PATIENCE = 20  # a peer is cut off after this many times our time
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
    """Folder to tuned model, on both sides."""
    import cv2
    from sklearn.linear_model import LogisticRegressionCV

    folder = unpacked("cifar10-jpeg.tar.xz")
    ours, scores = _trained(folder / "train", folder / "test", features=["hog", "color"])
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

    search = LogisticRegressionCV(l1_ratios=(0,), scoring="accuracy", use_legacy_attributes=False, n_jobs=-1)
    theirs, finished = limited(lambda: search.fit(*read("train")), limit=round(PATIENCE * ours))
    outcome = f"{search.score(*read('test')):.1%}" if finished else "cut off"
    yield (
        "CIFAR-10 folder to tuned model, hog,color",
        f"{ours:.1f} s, {scores.accuracy:.1%}",
        f"OpenCV and LogisticRegressionCV {theirs:.1f} s, {outcome}",
        f"{'' if finished else 'over '}{theirs / ours:.1f}×",
    )


def cifar_words():
    seconds, peak, result = _command(unpacked("cifar10-jpeg.tar.xz"), "--features", "words")
    yield "CIFAR-10, words", f"{seconds:.0f} s, {peak:.1f} GB, {result['test']['accuracy']:.1%}", "", ""


def caltech():
    seconds, peak, result = _command(unpacked("caltech101.tar.gz"))
    accuracy = result["test"]["balanced_accuracy"]
    yield "Caltech-101, no options", f"{seconds:.0f} s, {peak:.1f} GB, {accuracy:.1%} per class", "", ""


def cached():
    """The same photos again: unchanged, with another loss, and with a fixed C. The smaller split serves."""
    command = unpacked("caltech101.tar.gz") / "test", "--features", DINO
    with tempfile.TemporaryDirectory() as cache:
        first = _command(*command, cache=cache)[0]
        for more in ([], ["--loss", "squared_hinge"], ["-C", "0.1"]):
            again = _command(*command, *more, cache=cache)[0]
            job = " ".join([f"Caltech-101 again, {DINO}", *more])
            yield job, f"{again:.1f} s", f"the first run {first:.0f} s", f"{first / again:.0f}×"


def backbone_speed():
    """On a sample of the photos, with both networks already loaded."""
    import torch
    from PIL import Image
    from transformers import AutoModel
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    paths = open_images(unpacked("caltech101.tar.gz") / "train").items[::31][:96]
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
    for precision in ("float32", "bfloat16"):
        backbone = Backbone(DINO, precision=precision).fit(paths)
        ours, found = _per_image(backbone.transform, paths)
        error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        job = f"{DINO}, {precision} (relative error {error:.0e})"
        yield _race(job, ours / 1000, "a transformers loop", theirs / 1000, "ms")


def backbone():
    folder = unpacked("caltech101.tar.gz")
    seconds, scores = _trained(folder / "train", folder / "test", features=[DINO])
    result = f"{seconds:.0f} s, {scores.accuracy:.1%}, {scores.balanced_accuracy:.1%} per class"
    yield f"Caltech-101, {DINO}", result, "", ""


def convnet():
    seconds, scores = _trained(
        FASHION / "train-images-idx3-ubyte.gz",
        FASHION / "t10k-images-idx3-ubyte.gz",
        test_labels=FASHION / "t10k-labels-idx1-ubyte.gz",
        labels=FASHION / "train-labels-idx1-ubyte.gz",
        features=["convnet"],
    )
    yield "Fashion-MNIST, convnet", f"{seconds:.0f} s, {scores.accuracy:.1%}", "", ""


def _command(*arguments, cache=None):
    """Seconds, peak gigabytes and the JSON of `hingeline train`. Unless one is given, its cache is empty."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"HINGELINE_CACHE": cache or scratch, "HINGELINE_CACHE_MB": ""}
        command = [sys.executable, "-m", "hingeline", "train", *arguments, "--json", "-o", f"{scratch}/m.hl"]
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            printed, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
        return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, json.loads(printed)


def _trained(data, test, test_labels=None, **options):
    """Seconds from files to a tuned model, and its scores on the test data."""
    start = time.perf_counter()
    model = train(data, **options)
    return time.perf_counter() - start, evaluate(model, model.read(test, labels=test_labels))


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
    job.__name__: job
    for job in (hog, cifar_hog, cifar_words, caltech, cached, backbone_speed, backbone, convnet)
}

if __name__ == "__main__":
    rows = (row for name in sys.argv[1:] or JOBS for row in JOBS[name]())
    print_table(("job", "Hingeline", "peer", "ratio"), rows)
