import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.workspace.predictions import read_probabilities, write_probabilities


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9), st.sampled_from(["{}", "q-{}.a", "س {}", "a,{}"]))
def test_stored_probabilities_read_back_by_id_whatever_the_ids_look_like(tmp_path_factory, values, form):
    path, ids = tmp_path_factory.mktemp("read") / "oof.csv", [form.format(row) for row in range(len(values))]
    write_probabilities(path, ids, np.array(values))
    assert read_probabilities(path, ids, "pairs") == pytest.approx(values, abs=1e-6)
    assert read_probabilities(path, ids[::-1], "pairs") == pytest.approx(values[::-1], abs=1e-6)
