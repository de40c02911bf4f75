import pytest


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[2**22, 24], ids=["one batch", "many batches"])
def any_batch_size(request, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.tables.table.BATCH_BYTES", request.param)
