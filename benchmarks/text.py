"""Raw text against fastText, scikit-learn and sentence-transformers. docs/text.md has the results.

python -m benchmarks.text [accuracy | training | features | predicting | encoder | joined] [SET ...]
"""

import csv
import gzip
import random
import re
import string
import subprocess
import sys
import warnings
from functools import cache

import numpy as np

import hingeline
from benchmarks.datasets import DATA, SCRATCH, unpacked
from benchmarks.timing import best_time, print_table
from hingeline.base.limits import core_limit
from hingeline.features import Ngrams, SentenceEncoder

SETS = ("banking77", "20news", "reviews", "emotions")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TOKEN = r"\w+|[^\w\s]"
# The settings that fastText's tutorial arrives at. Its defaults are far less accurate on sets of this size.
FASTTEXT = {"epoch": 25, "lr": 1.0, "wordNgrams": 2, "thread": core_limit(), "verbose": 0}
FASTTEXT_RUN = (
    f"import fasttext, sys; fasttext.train_supervised(sys.argv[1], **{FASTTEXT}).save_model(sys.argv[2])"
)


@cache
def load(name, part):
    """Texts and labels. The reviews' test part is their last fold; `part` may also be "all" for them."""
    if name == "banking77":
        with gzip.open(DATA / f"text/banking77-{part}.csv.gz", "rt", newline="") as file:
            pairs = list(csv.reader(file))[1:]
    elif name == "emotions":  # the comments that have one label
        with gzip.open(DATA / f"text/goemotions-{part}.tsv.gz", "rt") as file:
            pairs = [
                (text, f"e{tag}") for text, tag, _ in (line.split("\t") for line in file) if "," not in tag
            ]
    else:
        if name == "20news":
            paths = sorted((unpacked("20news.tar.xz", "text") / part).glob("*/*"))
        else:
            paths = sorted(unpacked("movie-reviews.tar.xz", "text").glob("*/*"), key=lambda path: path.name)
            paths = {"all": paths, "train": paths[:1800], "test": paths[1800:]}[part]
        pairs = [(path.read_text("utf-8", "replace"), path.parent.name) for path in paths]
    return [text for text, _ in pairs], np.array([label for _, label in pairs])


def with_typos(texts, seed):
    """In 30% of the words of four letters or more, a letter is dropped, added, changed or swapped."""
    rng = random.Random(seed)

    def slip(match):
        word, at, letter = match[0], rng.randrange(len(match[0]) - 1), rng.choice(string.ascii_lowercase)
        here, after = word[at], word[at + 1]
        typed = rng.choice([after, here + letter + after, letter + after, after + here])
        return word[:at] + typed + word[at + 2 :] if rng.random() < 0.3 else word

    return [re.sub("[A-Za-z]{4,}", slip, text) for text in texts]


def for_fasttext(texts):
    """In lower case with the punctuation set apart, as its tutorial advises. This is not timed."""
    return [" ".join(re.findall(TOKEN, text.lower())) for text in texts]


def labelled_file(name):
    """Shuffled, which fastText needs."""
    texts, labels = load(name, "train")
    lines = [f"__label__{label} {text}\n" for label, text in zip(labels, for_fasttext(texts), strict=True)]
    random.Random(0).shuffle(lines)
    SCRATCH.mkdir(exist_ok=True)
    (path := SCRATCH / f"{name}.txt").write_text("".join(lines), "utf-8")
    return path


def trained(name, **options):
    texts, labels = load(name, "train")
    return hingeline.train(texts, labels=labels, **options)


def score(model, texts, labels):
    return np.mean(model.predict(texts) == labels)


def accuracy(names, **options):
    def rows():
        for name in names:
            if name == "reviews":
                (texts, labels), folds = load(name, "all"), np.arange(2000) // 200
                texts, scores = np.array(texts, object), []
                for held in (folds == fold for fold in range(10)):
                    model = hingeline.train(texts[~held], labels=labels[~held], **options)
                    scores.append(score(model, texts[held], labels[held]))
                yield "reviews, ten folds", f"{np.mean(scores):.2%}"
                continue
            model, (texts, labels) = trained(name, **options), load(name, "test")
            yield name, f"{score(model, texts, labels):.2%}"
            if name == "banking77":
                scores = [score(model, with_typos(texts, seed), labels) for seed in range(5)]
                yield "the same with typos, mean of five draws", f"{np.mean(scores):.2%}"

    print_table(["set", "accuracy"], rows())


def joined(names):
    accuracy(names, features=f"ngrams,{ENCODER}")


def process_time(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), budget=8)[0]


def training(names):
    """Whole processes, from the same file to a saved model."""
    import fasttext

    def rows():
        for name in names:
            source, ours, theirs = labelled_file(name), SCRATCH / "text.hl", SCRATCH / "text.bin"
            seconds = process_time("-m", "hingeline", "train", source, "-o", ours)
            peer_seconds = process_time("-c", FASTTEXT_RUN, source, theirs)
            texts, labels = load(name, "test")
            texts = for_fasttext(texts)
            answers = fasttext.load_model(str(theirs)).predict(texts)[0]
            peer_score = np.mean(np.array([each[0].removeprefix("__label__") for each in answers]) == labels)
            yield (
                name,
                f"{seconds:.2f} s, {score(hingeline.load(ours), texts, labels):.1%}, {megabytes(ours)}",
                f"{peer_seconds:.2f} s, {peer_score:.1%}, {megabytes(theirs)}",
                f"{peer_seconds / seconds:.1f}×",
            )
            theirs.unlink()

    print_table(["set", "Hingeline", "fastText", "speed"], rows())


def megabytes(path):
    return f"{path.stat().st_size / 1e6:.0f} MB"


def vectoriser(has_pieces):
    """scikit-learn's, with the same n-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    shared = {"min_df": 2, "binary": True, "dtype": np.float32}
    words = TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), **shared)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), **shared)
    return make_union(words, pieces) if has_pieces else words


def raced(name, ours, theirs, unit=1e3):
    seconds, peer_seconds = best_time(ours, most=10_000)[0], best_time(theirs, most=10_000)[0]
    shown = [f"{unit * each:,.1f} {'ms' if unit == 1e3 else 'µs'}" for each in (seconds, peer_seconds)]
    return name, *shown, f"{peer_seconds / seconds:.1f}×"


def features(names):
    def rows(name):
        (texts, _), (later, _) = load(name, "train"), load(name, "test")
        ours = Ngrams().fit(texts)
        theirs = vectoriser("pieces" in ours.features_.extractors[0].describe())
        yield raced(
            f"{name}, fit_transform", lambda: ours.fit_transform(texts), lambda: theirs.fit_transform(texts)
        )
        yield raced(f"{name}, transform", lambda: ours.transform(later), lambda: theirs.transform(later))

    print_table(["job", "Ngrams", "TfidfVectorizer", "speed"], (row for name in names for row in rows(name)))


def predicting(names):
    """A list of strings to labels. The peers' weights do not affect their speed, so they train briefly."""
    import fasttext
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline

    def rows(name):
        model, (texts, labels) = trained(name, C=10), load(name, "train")
        later = for_fasttext(load(name, "test")[0])
        later *= max(1, 5_000_000 // sum(map(len, later)))
        has_pieces, source = "pieces" in model.recipe.describe()[0], str(labelled_file(name))
        for title, pieces in [("", {}), (" with pieces", {"minn": 3, "maxn": 4})][: 1 + has_pieces]:
            peer = fasttext.train_supervised(source, **FASTTEXT | pieces | {"epoch": 1})
            job = f"{name}, {len(later):,} texts; fastText{title}"
            yield raced(job, lambda: model.predict(later), lambda: peer.predict(later))  # noqa: B023
        pipeline = make_pipeline(vectoriser(has_pieces), SGDClassifier(max_iter=1)).fit(texts, labels)
        pipeline[-1].coef_ = np.asfortranarray(pipeline[-1].coef_)  # or it copies them for every call
        one = [sorted(later, key=len)[len(later) // 2]]
        job = f"{name}, one text of {len(one[0]):,} characters; scikit-learn"
        yield raced(job, lambda: model.predict(one), lambda: pipeline.predict(one), unit=1e6)

    print_table(["job and peer", "Hingeline", "peer", "speed"], (row for name in names for row in rows(name)))


def encoder(names):
    from sentence_transformers import SentenceTransformer

    ours, theirs = SentenceEncoder(ENCODER).fit(["a text"]), SentenceTransformer(ENCODER, device="cpu")

    def row(name):
        texts = list(dict.fromkeys(load(name, "test")[0]))
        texts = texts[: 3000 if len(texts[0]) < 300 else 200]
        seconds, vectors = best_time(lambda: ours.transform(texts), budget=15, most=2)
        peer_seconds, expected = best_time(lambda: theirs.encode(texts), budget=15, most=2)
        times = f"{seconds:.2f} s", f"{peer_seconds:.2f} s", f"{peer_seconds / seconds:.1f}×"
        return f"{name}, {len(texts):,}", *times, f"{abs(vectors - expected).max():.0e}"

    print_table(
        ["texts", "Hingeline", "sentence-transformers", "speed", "largest difference"], map(row, names)
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (accuracy, training, features, predicting, encoder, joined)}
    for job in [jobs[name] for name in sys.argv[1:] if name in jobs] or jobs.values():
        job([name for name in sys.argv[1:] if name in SETS] or SETS)
