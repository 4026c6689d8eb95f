"""The page that `train` writes on its own training rows."""

import numpy as np
import pandas as pd

from hingeline.cli import main


def test_the_hardest_training_rows_quote_their_cells(tmp_path):
    sizes = np.arange(100) % 50 + 0.5
    frame = pd.DataFrame({"size": sizes, "label": np.where(sizes > 25, "large", "small")})
    frame.loc[3, ["size", "label"]] = 47.25, "small"
    frame.to_csv(data := tmp_path / "t.csv", index=False)
    outputs = ["-o", str(tmp_path / "m.hl"), "--report", str(tmp_path / "r.html")]
    assert main(["train", str(data), "--target", "label", "-C", "1", *outputs]) == 0
    assert "size = 47.25" in (tmp_path / "r.html").read_text(encoding="utf-8")
