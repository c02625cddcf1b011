import io
import zipfile

import numpy as np
import pytest

from lnt import InputError
from lnt.data.files import arrays
from lnt.data.loading import table_from_file
from lnt.data.table import Table
from tests.theories import npz


@pytest.mark.parametrize("dtype", ["u1", "?", "i1", ">i2", "u2", "u8", "f2", ">f4", "f8"])
def test_arrays_of_any_numeric_type_and_order_survive_storage(dtype):
    images = np.asfortranarray(np.arange(24).reshape(2, 3, 4).astype(dtype))
    stored = Table.from_bytes(table_from_file(npz(x=images, y=[4, 7]), "Rows.NPZ").to_bytes())
    np.testing.assert_array_equal(stored.frame["x"].to_numpy(), images)
    assert (stored.profile.rows, stored.profile.columns["x"].shape) == (2, (3, 4))
    assert vars(stored.profile.columns["y"].array) == {"low": 4, "high": 7, "whole": True}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npz(a=np.zeros((3, 2)), y=[1, 2]), "same number of rows, but 'a' has 3, 'y' has 2"),
        (npz(a=np.array([{}, []], object)), "array 'a' must hold numbers, but holds Python objects"),
        (npz(a=["one"]), "must hold numbers"),
        (npz(a=[[1, np.nan]]), "holds NaN"),
        (npz(a=3), "needs rows"),
        (npz(), "there are no arrays"),
        (npz(a=np.zeros(100))[:-40], "not a readable .npz file"),
        (b"a,b\n1,2\n", "not a readable .npz file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        table_from_file(content, "rows.npz")


def test_a_header_cannot_ask_for_more_memory_than_the_file_fills():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive, archive.open("a.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(InputError, match="shorter than its header says"):
        arrays.read_npz(file.getvalue())
