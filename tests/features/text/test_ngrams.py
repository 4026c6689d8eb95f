"""The compiled tokeniser against regular expressions and scikit-learn."""

import pickle
import random
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
import regex
from scipy.sparse import hstack
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from texts_sample import reviews

from hingeline import InputError
from hingeline.features import Ngrams
from hingeline.features.job import Job
from hingeline.features.text.ngrams import NgramExtractor
from hingeline.readers.text.texts import Run, Texts

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = rf"[^\W{UNSPACED}]+|[{UNSPACED}]|\p{{So}}"
# Marks that compose or reorder, characters that fold to several or to more bytes, and each length of UTF-8.
AWKWARD = (
    "aeZ_9 .,'\t\0éßﬁ…™İΣςȺ①Ａ，ｶﾞ\u0301\u0323\u0338<\u1100\u1161\u11a8"
    "가ख़\u093c\u094d\u09c7\u09be很すไ😀❤\ufe0f🏽\u200d\xa0𝐀"
)
TEXTS, LABELS = reviews(300)


def tokens(text, punctuation=True):
    folded = unicodedata.normalize("NFKC", text).casefold()
    return regex.findall(WORD + r"|[\p{P}\p{S}]" * punctuation, folded)


def awkward_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(AWKWARD, k=rng.randrange(12))) for _ in range(count)]


def names_by_row(ngrams, X):
    names = ngrams.get_feature_names_out()
    return [set(names[row.indices]) for row in X]


@pytest.mark.parametrize("punctuation", [True, False])
def test_any_script_is_cut_as_by_the_regular_expression(punctuation):
    texts = awkward_texts(2000) + [f"a{chr(code)}b" for code in range(0x80, 0x20000, 61) if code >> 11 != 27]
    ngrams = Ngrams(words=1, characters=None, punctuation=punctuation, min_rows=1)
    assert names_by_row(ngrams, ngrams.fit_transform(texts)) == [set(tokens(t, punctuation)) for t in texts]


@pytest.mark.parametrize("counts", [False, True])
def test_each_group_is_scikit_learns_tf_idf(counts):
    texts, later = TEXTS + awkward_texts(300), ["Very, VERY dull… 很好", "", "unheard-of"]
    ngrams = Ngrams(words=(1, 3), characters=(2, 5), counts=counts).fit(texts)
    shared = {"min_df": 2, "binary": not counts, "sublinear_tf": counts, "lowercase": False}

    def runs(text, size, units, gap):
        return [gap.join(each[at : at + size]) for each in units(text) for at in range(len(each) - size + 1)]

    def pieces(text):
        spaced = [piece for size in range(2, 6) for piece in runs(text, size, padded, "")]
        return [
            f"[{p[1:-1]}]" if p[0] == p[-1] == " " else f"~{p}~".replace("~ ", "").replace(" ~", "")
            for p in spaced
        ]

    def padded(text):
        return [f" {token} " for token in tokens(text)]

    analyzers = [lambda text, size=size: runs(text, size, lambda t: [tokens(t)], " ") for size in (1, 2, 3)]
    peers = [TfidfVectorizer(analyzer=analyzer, **shared).fit(texts) for analyzer in [*analyzers, pieces]]
    lengths = [3**-0.5] * 3 + [1]
    expected = hstack(
        [peer.transform(texts + later) * k for peer, k in zip(peers, lengths, strict=True)]
    ).tocsr()
    names, X = (
        np.concatenate([peer.get_feature_names_out() for peer in peers]),
        ngrams.transform(texts + later),
    )
    assert sorted(names) == sorted(ngrams.get_feature_names_out())
    assert X.has_canonical_format
    assert (
        abs(
            X[:, np.argsort(ngrams.get_feature_names_out(), kind="stable")]
            - expected[:, np.argsort(names, kind="stable")]
        ).max()
        < 1e-6
    )


def test_version_1_is_a_setting():
    peer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+").fit(TEXTS)
    expected = peer.transform(TEXTS)
    old = NgramExtractor.from_version_1(
        list(peer.get_feature_names_out()), expected.getnnz(axis=0), len(TEXTS)
    )
    assert abs(old.encode(Texts.of(TEXTS), Job()).matrix(old.n_features) - expected).max() < 1e-6


def test_threads_and_growing_tables_change_nothing():
    rng = random.Random(0)
    texts = [" ".join(f"{rng.randrange(30_000):x}" for _ in range(30)) for _ in range(3000)]
    one, three = (Ngrams(n_jobs=n_jobs, characters=None) for n_jobs in (1, 3))
    X = one.fit_transform(texts)
    assert (three.fit_transform(texts) != X).nnz == 0
    assert one.get_feature_names_out().tolist() == three.get_feature_names_out().tolist()
    assert set(one.get_feature_names_out()) == set(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, token_pattern=r"\w+").fit(texts).vocabulary_
    )


def test_one_text_equals_its_row():
    texts = TEXTS[:20] + awkward_texts(50)
    ngrams = Ngrams().fit(texts)
    for text, row in zip(texts, ngrams.transform(texts), strict=True):
        values, columns = ngrams.features_.one_row(text)
        assert (values.tolist(), columns.tolist()) == (row.data.tolist(), row.indices.tolist())


def test_pieces_are_for_short_texts_and_the_rarest_terms_go_first():
    assert "sup~" in Ngrams().fit(TEXTS).get_feature_names_out()
    assert "sup~" not in Ngrams().fit(reviews(20, length=200)[0]).get_feature_names_out()
    ngrams = Ngrams(words=1, characters=0, max_terms=2).fit(["a b c", "c b", "b"])
    assert ngrams.get_feature_names_out().tolist() == ["b", "c"]
    assert "1 rarer" in ngrams.features_.extractors[0].describe()


@pytest.mark.parametrize(("weighting", "power"), [("ratio", 1), ("root_ratio", 0.5)])
def test_the_log_count_ratio(weighting, power):
    ngrams = Ngrams(words=1, characters=None, weighting=weighting)
    X = ngrams.fit_transform(TEXTS, LABELS).toarray()
    present = np.array([[name in tokens(text) for name in ngrams.get_feature_names_out()] for text in TEXTS])
    p, q = (1 + present[label == LABELS].sum(axis=0) for label in ("good", "bad"))
    np.testing.assert_allclose(
        X, normalize(present * abs(np.log(p / p.sum() * q.sum() / q)) ** power), atol=1e-6
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(ngrams)).transform(TEXTS).toarray(), X, atol=1e-6)
    with pytest.raises(InputError, match="learnt from the labels"):
        clone(ngrams).fit(TEXTS)


def test_arrow_arrays_with_slices_nulls_and_chunks():
    ngrams, texts = Ngrams().fit(TEXTS), ["skipped", "dull film", None, "café!"]
    expected = ngrams.transform(["dull film", "", "café!"])
    for data in (texts[1:], pa.array(texts)[1:], pa.chunked_array([texts[1:2], [], texts[2:]])):
        assert (ngrams.transform(data) != expected).nnz == 0


def test_bytes_that_are_not_utf_8_stay_in_bounds():
    extractor = Ngrams().fit(TEXTS).features_.extractors[0]
    data = np.frombuffer(b"\xff\xff\xff\xff dull \xf0", np.uint8)
    rows = extractor.encode(Texts([Run(data, np.array([0]), np.array([len(data)]))]), Job())
    assert "dull" in map(extractor.feature_name, rows.indices)


@pytest.mark.parametrize(
    "options",
    [{"words": (2, 1)}, {"characters": 99}, {"words": 0, "characters": 0}, {"min_rows": 0}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        Ngrams(**options).fit(TEXTS)
