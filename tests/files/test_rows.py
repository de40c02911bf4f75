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
    rows = Inputs().open_rows(write("a,label\n" + "".join(f"{i}.5,{'xy'[i % 2]}\n" for i in range(9))), label="label")
    whole = rows.whole(tmp_path)
    assert isinstance(whole.X, np.memmap)
    assert whole.X[:, 0].tolist() == [i + 0.5 for i in range(9)]
    assert "".join(rows.labels.values()[whole.codes]) == "xyxyxyxyx"
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
