import numpy as np
import pytest

from maxsep_gpu._files.inputs import Inputs

from .reading import read, write

pytestmark = pytest.mark.usefixtures("any_batch_size")


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["7", "-3", str(2**63 - 1)], [7, -3, 2**63 - 1]),
        (["7.0", "8.0"], [7, 8]),
        (["7", str(2**64 - 1)], [7, 2**64 - 1]),
        (["7", "8", "9", "10", "007"], ["7", "8", "9", "10", "007"]),
        (["7", "1e5", "NA", str(2**70)], ["7", "1e5", "NA", str(2**70)]),
    ],
)
def test_ids_in_text_are_integers_only_if_all_are(cells, ids, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.tables.layout.SAMPLE_ROWS", 2)
    assert read(write("key,a\n" + "".join(f"{cell},0.5\n" for cell in cells)), id_column="key").ids == ids


def test_a_row_without_an_id_is_refused():
    with pytest.raises(ValueError, match=r"line 3 of t\.csv has no id"):
        read(write("key,a\nx,0.5\n,1.5\n"), id_column="key")


def test_a_whole_table_is_mapped_from_a_scratch_file_that_leaves_no_trace(tmp_path):
    rows = Inputs().open_rows(write("a\n" + "".join(f"{i}.5\n" for i in range(9))))
    rows.keep(np.array([1, 2, 8]), codes=np.arange(9) % 2)
    whole = rows.whole(tmp_path)
    assert isinstance(whole.X, np.memmap)
    assert whole.X[:, 0].tolist() == [1.5, 2.5, 8.5]
    assert whole.codes.tolist() == [1, 0, 0]
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
