import pytest

from fedseg.errors import FedsegError
from fedseg.files import staged_folder


def test_a_failed_folder_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path / "out") as stage:
        (stage / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("exists", [False, True])
def test_a_finished_folder_appears_with_its_parents(tmp_path, exists):
    out = tmp_path / "a/b"
    if exists:
        out.mkdir(parents=True)
    with staged_folder(out) as stage:
        (stage / "whole").touch()
    assert sorted(tmp_path.rglob("*")) == [out.parent, out, out / "whole"]


def test_a_folder_with_content_is_never_replaced(tmp_path):
    (tmp_path / "mine").touch()
    with pytest.raises(FedsegError, match="already exists"), staged_folder(tmp_path):
        pass
