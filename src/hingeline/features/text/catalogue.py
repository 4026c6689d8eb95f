"""The extractors of text by name: what `--features` means. Each is imported only if it is used."""

from collections.abc import Sequence
from typing import Any

from hingeline.errors import InputError
from hingeline.features.naming import names_a_network, options_from, parse_entries


def parse_features(features: str | Sequence[Any] | None) -> list[Any]:
    """Each entry is a transformer, or a name with options, such as `ngrams:words=1-3:characters=0`."""
    options = parse_entries("ngrams" if features is None else features, _parse)
    for each in options:
        if not hasattr(each, "learn_from_texts"):
            raise InputError(f"{type(each).__name__} does not make features of text")
    if sum(hasattr(each, "weightings") for each in options) > 1:
        raise InputError("features may name ngrams only once: its options set both words and characters")
    return options


def names_ngrams(features: str | Sequence[Any] | None) -> bool:
    """Whether the features leave no doubt that the data is text."""
    entries = parse_entries(features, lambda name, _: name.lower()) if features else []
    return any(entry == "ngrams" or hasattr(entry, "learn_from_texts") for entry in entries)


def extractor_class(name: str) -> Any:
    if name == "ngrams":
        from hingeline.features.text.ngrams import NgramExtractor

        return NgramExtractor
    if name == "encoder":
        from hingeline.features.text.sentences import SentenceExtractor

        return SentenceExtractor
    raise InputError(f"the model uses {name!r} features, which this Hingeline does not know: upgrade it")


def _parse(name: str, given: dict[str, Any]) -> Any:
    if name.lower() == "ngrams":
        from hingeline.features.text.ngrams import NgramOptions

        return options_from(NgramOptions, name, given)
    if not names_a_network(name):
        raise InputError(
            f"{name!r} is not a kind of features for text: use ngrams, or a sentence encoder's folder or "
            "name, such as sentence-transformers/all-MiniLM-L6-v2"
        )
    from hingeline.features.text.sentences import SentenceOptions

    return options_from(SentenceOptions, name, {"model": name, **given})
