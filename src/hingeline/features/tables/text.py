"""A column of free text. The work is done in `features.text`."""

from dataclasses import dataclass

from hingeline.base.wording import quoted
from hingeline.features.blocks import Block
from hingeline.features.tables.values import ValueReader
from hingeline.features.text.joined import TextFeatures
from hingeline.readers.tables.table import Column, Table
from hingeline.readers.text.texts import Texts


def texts_of(table: Table, column: Column) -> Texts:
    rows = f"after data row {column.origin}, row" if column.origin else "data row"
    return Texts.of_arrow(column.text).checked(f"{table.source}: column {quoted(column.name)}, {rows}")


@dataclass
class TextEncoder:
    features: TextFeatures

    @property
    def width(self) -> int:
        return self.features.n_features

    def knows(self, text: str) -> bool:
        return False  # a title is made of words too

    def encode(self, reader: ValueReader, column: Column) -> Block:
        return self.features.block(texts_of(reader.table, column), reader.job)

    def feature_name(self, column: str, index: int) -> str:
        return f"{column}: {self.features.feature_name(index)}"

    def describe(self) -> str:
        return "with " + "; ".join(each.describe() for each in self.features.extractors)
