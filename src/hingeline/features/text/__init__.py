"""Texts as features: n-grams from a compiled tokeniser, and sentence encoders."""

# Scripts written without spaces are cut into characters, whose pairs stand in for words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
