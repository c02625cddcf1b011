import gzip
import io
import zipfile

import pytest

from lnt import InputError, limits
from lnt.data.loading import table_from_file

CSV = "town;x\nZürich;1,5\n".encode("cp1252")


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(CSV), "a.CSV.GZ"),
        (gzip.compress(CSV[:9]) + gzip.compress(CSV[9:]), "a.csv.gz"),
        (gzip.compress('{"town": "Zürich", "x": 1.5}'.encode()), "a.jsonl.gz"),
        (zipped({"data/": "", "data/a.csv": CSV, "__MACOSX/data/._a.csv": "twin"}), "a.zip"),
    ],
    ids=["gzip", "gzip in two members", "JSON Lines", "zip"],
)
def test_a_packed_file_reads_like_the_file_inside(content, name):
    assert table_from_file(content, name).frame.rows() == [("Zürich", 1.5)]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CSV, "a.csv.gz", "not a readable .gz file"),
        (gzip.compress(CSV)[:-9], "a.csv.gz", "not a readable .gz file"),
        (gzip.compress(CSV), "a.gz", "cannot tell the format"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "a.zip", "holds 2 files"),
        (zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2), "a.zip", "unusual way"),
        (gzip.compress(bytes(3 << 20)), "a.csv.gz", "more than the limit of 1 MiB"),
        (zipped({"a.csv": bytes(3 << 20)}), "a.zip", "more than the limit of 1 MiB"),
        (zipped({"a.xml": bytes(3 << 20)}), "a.xlsx", "more than the limit of 1 MiB"),
        (zipped({"a.npy": bytes(3 << 20)}), "a.npz", "more than the limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_packed_file_that_is_damaged_or_too_large_is_refused(content, name, message, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match=message):
        table_from_file(content, name)
