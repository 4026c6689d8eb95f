"""Made-up texts whose class shows in a few of their words."""

import random

import numpy as np

_OWN = {
    "good": "great superb lovely café fine",
    "bad": "awful dull boring naïve poor",
    "odd": "strange weird",
}
_COMMON = [
    "the",
    "a",
    "film",
    "was",
    "and",
    "plot",
    ",",
    "very",
    "it",
    "is",
    "actors",
    "really",
    "!",
    "so",
    "ending",
    "music",
]


def reviews(count=60, classes=("good", "bad"), length=8, seed=0):
    rng, labels = random.Random(seed), [classes[row % len(classes)] for row in range(count)]
    words = [rng.choices(_COMMON, k=length) + rng.choices(_OWN[label].split(), k=2) for label in labels]
    return [" ".join(rng.sample(each, len(each))) for each in words], np.array(labels)


def labelled_lines(texts, labels):
    return "".join(f"__label__{label} {text}\n" for text, label in zip(texts, labels, strict=True))


def saved_folder(folder, texts, labels, suffix=".txt"):
    for row, (text, label) in enumerate(zip(texts, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{row:03}{suffix}").write_text(text, "utf-8")
    return folder


def texts_of(corpus):
    return [text for run in corpus.texts.runs for text in run.texts()]
