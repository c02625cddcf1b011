import os

import pytest

from lnt.errors import InputError, UnavailableError
from lnt.store.files import Files


@pytest.fixture(params=["folder", "file URL", "S3"])
def files(request, tmp_path):
    if request.param == "S3":
        return Files(request.getfixturevalue("s3_url"))
    return Files(str(tmp_path / "new") if request.param == "folder" else (tmp_path / "new").as_uri())


def test_removing_a_folder_spares_one_whose_name_starts_alike(files):
    assert files.under("runs") == []
    files.write({"runs/1/a": b"first", "runs/10/a": b"tenth"})
    for _ in range(2):
        files.remove("runs/1")
    assert files.under("runs") == ["runs/10/a"]
    assert files.read("runs/10/a") == b"tenth"
    with pytest.raises(FileNotFoundError):
        files.read("runs/1/a")


def test_an_emptied_folder_holds_no_file(files):
    files.write({"runs/1/a": b"first"})
    files.remove("runs/1")
    assert files.under("") == files.under("runs") == []


def test_a_large_file_streams_whole(files):
    content = os.urandom(5_000_000)
    files.write({"model": content})
    size, pieces = files.stream("model")
    assert (size, b"".join(pieces)) == (len(content), content)


def test_a_probe_leaves_nothing(files):
    files.probe()
    assert files.under("") == []


def test_a_write_that_fails_leaves_none_of_its_files(tmp_path):
    (tmp_path / "blocked").touch()
    files = Files(str(tmp_path))
    with pytest.raises(UnavailableError, match="files cannot be written"):
        files.write({"fine/a": b"1", "blocked/b": b"2"})
    assert files.under("fine") == []


def test_a_write_flushes_its_files_and_the_folders_that_name_them(tmp_path, monkeypatch):
    flushed = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))
    Files(str(tmp_path / "new")).write({"runs/1/a": b"1", "runs/2/b": b"2"})
    assert flushed == {path.stat().st_ino for path in (tmp_path, *tmp_path.rglob("*"))}


def test_another_kind_of_url_is_refused():
    with pytest.raises(InputError, match="LNT_STORAGE_URL"):
        Files("memory://lnt")


def test_a_shared_file_is_written_once_and_leaves_no_draft(files):
    for content in (b"first", b"second"):
        files.write_shared("encoders/a", content, draft="runs/1/draft")
    assert files.under("") == ["encoders/a"]
    with files.open("encoders/a") as file:
        assert file.read() == b"first"
