import numpy as np

from kblp._rules.regions.overlaps import shared_points
from kblp._rules.regions.region import Region
from tests.builders import bound


def test_regions_that_barely_overlap_share_a_point():
    conditions = ["a <= 0.001", "b >= 0.999", "a + b <= 0.00001", "a >= 0.9 and b <= 0.1"]
    box = np.array([[0.0, 1.0]] * 2)
    regions = [Region(bound(f"{where} => f >= 0", "ab"), box, "ab") for where in conditions]
    shared = shared_points(regions)
    assert [len(points) for points in shared] == [2, 1, 1, 0]
    for region, points in zip(regions, shared, strict=True):
        assert region.contains(points).all()
    assert sorted(shared[0].tolist()) == sorted(np.vstack(shared[1:]).tolist())
