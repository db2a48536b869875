import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def _render_and_close():
    """Mistakes in labels and scales show only when a figure is drawn."""
    plt.switch_backend("agg")
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).canvas.draw()
    finally:
        plt.close("all")


@pytest.fixture
def legend():
    return lambda ax: [text.get_text() for text in ax.get_legend().get_texts()]
