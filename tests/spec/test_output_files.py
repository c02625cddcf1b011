import stat

from lnt.spec.output_files import replacing


def test_a_private_file_stays_private_while_it_is_replaced_and_afterwards(tmp_path):
    (path := tmp_path / "answers.csv").touch(0o600)
    with replacing(path) as file:
        file.write(b"new")
        assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()] == [0o600] * 2
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)
