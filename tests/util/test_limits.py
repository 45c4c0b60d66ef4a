import pytest

from kblp import InputError
from kblp._util import limits

V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {f"{V2}/memory.max": "500000000\n"}),
        ("0::/a/b", {f"{V2}/a/b/memory.max": "max\n", f"{V2}/a/memory.max": "500000000\n"}),
        ("5:cpu:/\n4:memory:/docker/a:b\n0::/", {f"{V1}/memory.limit_in_bytes": "500000000\n"}),
        (
            "4:cpu,memory:/a",
            {f"{V1}/a/memory.limit_in_bytes": "500000000", f"{V1}/memory.limit_in_bytes": "9" * 18},
        ),
    ],
    ids=["version 2", "a parent's", "version 1 in a container", "version 1 on the host"],
)
def test_a_containers_memory_limit_counts(groups, files, tmp_path, monkeypatch):
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = limits._container_limits(tmp_path)
    monkeypatch.setattr(limits, "_container_limits", lambda: found)
    limits.require_memory(4e8, "a job", "shrink it")
    with pytest.raises(InputError, match=r"0\.6 GB .* limited to 0\.5 GB; shrink it"):
        limits.require_memory(6e8, "a job", "shrink it")


def test_a_system_without_control_groups_has_no_such_limit(tmp_path):
    assert limits._container_limits(tmp_path) == []
