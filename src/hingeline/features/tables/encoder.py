"""What every column's encoder offers."""

from typing import Protocol

from hingeline.features.blocks import Block, Slots
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.table import Column


class Encoder(Protocol):
    """But for text's, a dataclass of JSON values, so that the model file can hold it as it is."""

    @property
    def width(self) -> int: ...

    def knows(self, text: str) -> bool:
        """Whether a cell shows that its row is data, and not a title, a header or a total."""

    def encode(self, reader: ValueReader, column: Column) -> Block | Slots: ...

    def feature_name(self, column: str, index: int) -> str: ...

    def describe(self) -> str: ...
