import numpy as np

from kblp._rules.regions.overlaps import shared_points
from kblp._rules.regions.region import Region
from tests.builders import bound


def regions_of(*claims):
    conditions = ["a <= 0.001", "b >= 0.999", "a + b <= 0.00001", "a >= 0.9 and b <= 0.1"]
    rules = map("{} => {}".format, conditions, claims)
    return [Region(bound(rule, "ab"), np.array([[0.0, 1.0]] * 2), "ab") for rule in rules]


def test_bounds_that_cannot_conflict_share_no_point():
    shared = shared_points(regions_of("f >= 0", "f >= 1", "d(f, a) >= 0"))
    assert [len(points) for points in shared] == [1, 0, 1]


def test_regions_that_barely_overlap_share_a_point():
    regions = regions_of("f >= 0", "f <= 1", "f == 0", "f <= 1")
    shared = shared_points(regions)
    assert [len(points) for points in shared] == [2, 1, 1, 0]
    for region, points in zip(regions, shared, strict=True):
        assert region.contains(points).all()
    assert sorted(shared[0].tolist()) == sorted(np.vstack(shared[1:]).tolist())
