import pytest

import cclm


@pytest.fixture(scope="session")
def opinion():
    return cclm.load("opinion")


@pytest.fixture
def sentence():
    """Worked out by hand: 0.7 * (0.8 + 0.6) + 0.3 * (0.7 + 0.4) = 1.31."""
    return {
        "id": "s1",
        "Span": [{"start": 0, "end": 2}, {"start": 2, "end": 4}],
        "entity": [[0, "holder", 0.8], [0, "none", 0.1], [1, "opinion", 0.6], [1, "none", 0.3]],
        "relation": [[1, "holder", 0, 0.7]],
        "implicit": [[1, "holder", -0.5], [1, "target", 0.4]],
    }
