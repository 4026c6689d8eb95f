"""Small made-up pictures whose class shows in both texture and colour."""

import numpy as np
from PIL import Image

CLASSES = ("across", "down", "slanted")


def stripes(kind, rng, size=(32, 32)):
    y, x = np.mgrid[: size[0], : size[1]]
    wave = np.sin((y, x, (x + y) * 0.7)[kind] * rng.uniform(0.6, 0.9) + rng.uniform(0, 6))
    picture = 110 + 60 * wave[..., None] + 50 * np.eye(3)[kind] + rng.normal(0, 6, (*size, 3))
    return picture.clip(0, 255).astype(np.uint8)


def striped_set(per_class=8, size=(32, 32), seed=0):
    rng = np.random.default_rng(seed)
    kinds = np.repeat(np.arange(3), per_class)
    return np.stack([stripes(kind, rng, size) for kind in kinds]), np.array(CLASSES)[kinds]


def decoded(images):
    return np.stack([images.pixels(row) for row in range(len(images))])


def write_folder(folder, images, labels, suffix=".png"):
    for row, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{row:03}{suffix}")
    return folder
