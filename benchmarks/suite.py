"""The problems that every change to the solvers is timed on.

Decide on `TUNING` alone. `SET_ASIDE` shares no matrix with it, and shows afterwards whether a gain was real.
"""

from benchmarks.judge import Task

OVR = {"multiclass": "ovr"}
L1 = {"l1_ratio": 1}
NET = {"l1_ratio": 0.5}
BARE = {"fit_intercept": False}  # as LIBLINEAR can pose it

# Many classes, where the peers are raced for the README's chart.
HEADLINE = [
    Task("fashion"),
    Task("fashion", "squared_hinge", **OVR, **BARE),
    Task("fashion", "hinge", **OVR, **BARE),
    Task("caltech"),
    *(
        Task(data, loss, **OVR, **BARE)
        for data in ("20news", "banking77")
        for loss in ("hinge", "squared_hinge")
    ),
    Task("20news", C=10),
    Task("banking77", C=10),
]

# The published races against peers. The suite's own problems can be raced too.
RACES = [
    *HEADLINE,
    Task("letter"),
    *(Task("letter", loss, **OVR, **BARE) for loss in ("squared_hinge", "hinge")),
    *(
        Task(data, loss, **BARE)
        for data in ("a9a", "heart_scale", "svmguide1")
        for loss in ("softmax", "squared_hinge", "hinge")
    ),
    *(Task(data, "crammer_singer", **BARE) for data in ("20news", "letter")),
    *(
        Task(data, loss, **BARE, **L1)
        for data in ("20news-halves", "a9a")
        for loss in ("softmax", "squared_hinge")
    ),
    *(Task(data, **L1) for data in ("20news", "banking77", "fashion")),
]


def _as_liblinear_poses(names):
    losses = [(loss, {}) for loss in ("softmax", "squared_hinge", "hinge")]
    losses += [(loss, L1) for loss in ("softmax", "squared_hinge")]
    return [Task(data, loss, **BARE, **penalty) for data in names.split() for loss, penalty in losses]


# Two sparse classes under every loss and penalty that LIBLINEAR has: on tuning matrices, and on the others.
TWO_CLASSES = _as_liblinear_poses(
    "sentences-pairs 20news-pairs 20news-halves reviews-pairs clicks-1m clicks-100k flags a9a "
    "neutral-characters reviews-characters reviews-counts clicks-200k bibtex"
)
TWO_CLASSES_SET_ASIDE = _as_liblinear_poses("banking77-halves baking-counts adult-crossed letter-crossed")

TUNING = [
    *HEADLINE,
    # Many classes
    Task("fashion-12k", "hinge", C=0.1),
    Task("fashion-12k", C=0.01),
    Task("fashion-12k", C=0.3, **L1),
    Task("20news", "crammer_singer"),
    Task("20news", **L1),
    Task("banking77", **L1),
    Task("banking77-characters", "squared_hinge"),
    Task("letter"),
    Task("letter", "crammer_singer", **BARE),
    Task("letter", **L1),
    Task("satellite", "hinge", **OVR, **L1),
    Task("orders-100k"),
    Task("clicks-unscaled", **L1),
    Task("long-tail", "squared_hinge", C=0.1, **NET),
    Task("long-tail", "hinge", C=0.1, **OVR),
    Task("long-tail", "squared_hinge", **OVR),
    Task("classes-500"),
    Task("features-2k"),
    Task("rare-flags", **OVR),
    Task("classes-12", "crammer_singer", C=10, **L1),
    # Two classes, sparse
    Task("sentences-pairs", **BARE),
    Task("sentences-pairs", "hinge", **BARE),
    Task("sentences-pairs", "squared_hinge", C=0.3, **BARE, **L1),
    Task("20news-pairs", "squared_hinge"),
    Task("20news-pairs", C=10, **BARE, **L1),
    Task("20news-halves", "hinge", **NET),
    Task("20news-halves", "hinge", C=10),
    Task("20news-halves", "squared_hinge", C=30, **L1),
    Task("reviews-pairs", C=100),
    Task("clicks-1m", **BARE),
    Task("clicks-100k", **L1),
    Task("nested-300k", "squared_hinge"),
    Task("nested-300k", "hinge"),
    Task("nested-300k", **L1),
    Task("flags", "squared_hinge", **BARE),
    Task("flags", "hinge", **BARE),
    Task("flags", "hinge", **L1),
    Task("a9a", **BARE),
    Task("a9a", "squared_hinge", **BARE, **L1),
    # Two classes, dense
    Task("fashion-halves", "hinge"),
    Task("tall-1m"),
    Task("adult", "squared_hinge"),
    Task("wide", "hinge", C=10, **L1),
    Task("wide-600", C=100, **L1),
    Task("features-11k"),
    # Tiny
    Task("heart_scale", **BARE),
    Task("svmguide1", "hinge", **BARE),
    Task("sonar", **L1),
    Task("caltech-5-shot"),
    Task("blobs"),
]

SET_ASIDE = [
    # Many classes
    Task("emotions-pairs"),
    Task("emotions-pairs", "hinge", **OVR),
    Task("emotions-pairs", "squared_hinge", C=0.1, **OVR, **L1),
    Task("cooking", C=10),
    Task("cooking", "squared_hinge", **OVR, **BARE),
    Task("nested-60k", "hinge", **OVR),
    Task("nested-60k", C=0.3, **L1),
    Task("long-tail-60"),
    Task("long-tail-60", "crammer_singer", C=0.01),
    Task("tall-400k"),
    Task("tall-400k", "squared_hinge", C=0.01),
    Task("tall-400k", **L1),
    Task("wide-1200"),
    Task("wide-1200", "squared_hinge"),
    Task("wide-1200", **NET),
    Task("vehicle", "crammer_singer", **L1),
    # Two classes, sparse
    Task("neutral-characters", "hinge", **BARE),
    Task("neutral-characters", **BARE, **L1),
    Task("reviews-characters", "squared_hinge", **BARE),
    Task("reviews-characters", C=30, **NET),
    Task("clicks-200k", "squared_hinge", **BARE),
    Task("clicks-200k", C=0.1, **L1),
    Task("bibtex", "hinge", **L1),
    # Two classes, dense
    Task("cats-and-dogs", C=0.01),
    Task("cats-and-dogs", "hinge", C=0.01),
    Task("orders-30k", "squared_hinge"),
    Task("bank", **L1),
    Task("bank", "hinge", **NET),
    # Tiny
    Task("pima", "squared_hinge"),
    Task("titanic", "hinge"),
    Task("penguins"),
]
