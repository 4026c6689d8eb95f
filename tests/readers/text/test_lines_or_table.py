import pytest

from hingeline.readers.text.lines_or_table import are_lines


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (b"Text, please\n", True),
        (b"Text, please\nCall me\nNo, thanks\nWhy?\n", True),
        (b"id,text\n", False),
        (b'id, text\n1, "No, thanks"\n2, Why?\n', False),
        (b"text\nCall me\n", False),
    ],
)
def test_a_sentence_that_opens_with_the_columns_name_is_no_header(head, expected):
    assert are_lines(head, ["text", "label"], "text") == expected
