import os
import stat

import pytest

from kblp_backends import write_whole


def test_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")

    def write_half():
        with write_whole(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").touch()
    with write_whole(tmp_path / "whole") as file:
        file.write(b"new")
    assert (tmp_path / "whole").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_links_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with write_whole(link) as file:
        file.write(b"new")
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o600)
    assert link.is_symlink()


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with write_whole(tmp_path / "pipe") as file:
            file.write(b"new")
        assert reader.read() == b"new"


@pytest.mark.parametrize(
    ("name", "error"), [("absent/model", FileNotFoundError), (".", IsADirectoryError)]
)
def test_errors_name_the_users_path(name, error, tmp_path):
    with pytest.raises(error) as caught, write_whole(tmp_path / name):
        pass
    assert caught.value.filename == str(tmp_path / name)
