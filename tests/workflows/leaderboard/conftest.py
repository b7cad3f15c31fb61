import pytest
import toys

from kit import api
from kit.ledger import published


@pytest.fixture
def blended(trained):
    api.blend("lexical", method="mean", name="a")
    toys.write_csv(
        "submissions/b.csv",
        ["QuestionPairID", "Prediction"],
        [(pair, int(pair) % 2) for pair in toys.prepared().test_ids],
    )
    return trained


@pytest.fixture
def as_nsurl(trained, monkeypatch):
    """The sample stands in for NSURL, whose pairs may not be committed."""
    monkeypatch.setattr(published, "NSURL_TEST_HASH", toys.prepared().hashes["test"])
