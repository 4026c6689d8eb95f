"""Lines of raw text, whichever way they end."""

import numpy as np


def line_count(text: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return feeds + text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else feeds
