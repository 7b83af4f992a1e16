import numpy as np

from polyrec.pipeline.catalogue.growing import load_shared, save_with_spare, with_room


def test_a_saved_matrix_has_spare_rows_and_keeps_its_values_as_it_grows(tmp_path):
    vectors = np.arange(6, dtype=np.float32).reshape(3, 2)
    save_with_spare(tmp_path / "vectors.npy", vectors)
    shared = load_shared(tmp_path / "vectors.npy")
    assert type(shared) is np.ndarray
    assert with_room(shared, 4) is shared

    grown = with_room(shared, 1000)
    assert len(grown) >= 1000
    assert grown.dtype == np.float32
    assert np.array_equal(grown[:3], vectors)
    assert not grown[3:].any()
