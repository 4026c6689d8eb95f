import matplotlib
import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def off_screen():
    matplotlib.use("agg")
    yield
    plt.close("all")
