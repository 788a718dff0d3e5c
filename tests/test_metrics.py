import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sfumato import InputError, metrics

TRUTH = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0], bool)
FOUND = np.array([1, 1, 1, 0, 1, 1, 0, 0, 0, 0], bool)


def test_overlap_measures_by_hand():
    assert {f.__name__: f(TRUTH, FOUND) for f in metrics.OVERLAP_MEASURES} == pytest.approx(
        {
            "dice": 6 / 9,
            "jaccard": 3 / 6,
            "precision": 3 / 5,
            "recall": 3 / 4,
            "specificity": 4 / 6,
            "accuracy": 7 / 10,
            "false_positive_ratio": 2 / 4,
            "false_negative_ratio": 1 / 4,
            "volume_error": 1 / 4,
        }
    )


def test_labels_do_not_pass_for_masks():
    assert metrics.dice(255 * TRUTH, FOUND.astype(float)) == pytest.approx(6 / 9)
    with pytest.raises(InputError, match="two masks"):
        metrics.dice([0, 1, 2], [0, 2, 1])
    with pytest.raises(InputError, match="take arrays"):
        metrics.dice(object(), object())


def test_empty_masks_never_score_as_perfect():
    empty = np.zeros(10, bool)
    for pair in ((TRUTH, empty), (empty, TRUTH)):
        assert (metrics.dice(*pair), metrics.hausdorff95(*pair)) == (0, np.inf)
    assert np.isnan([metrics.dice(empty, empty), metrics.hausdorff95(empty, empty)]).all()
    assert (metrics.dice(TRUTH, TRUTH), metrics.hausdorff95(TRUTH, TRUTH)) == (1, 0)


def test_hausdorff_distance_is_between_surfaces_in_mm():
    one, other = np.zeros((2, 20, 20, 20), bool)
    one[2:9, 3:10, 4:11], other[5:18, 3:8, 6:11] = True, True
    shells = one.copy(), other.copy()
    shells[0][3:8, 4:9, 5:10] = shells[1][6:17, 4:7, 7:10] = False
    distances = cdist(*(np.argwhere(shell) * (2, 1, 0.5) for shell in shells))
    expected = max(np.percentile(distances.min(axis=axis), 95) for axis in (0, 1))
    assert metrics.hausdorff95(one, other, (2, 1, 0.5)) == pytest.approx(expected)
    as_slice = metrics.hausdorff95(one[:, :, 7:8], other[:, :, 7:8], (2, 1, 9))
    assert as_slice == metrics.hausdorff95(one[:, :, 7], other[:, :, 7], (2, 1))


def test_no_cluster_is_matched_twice():
    truth = np.repeat([0, 1, 2, 2], [9, 6, 4, 3])
    result = np.repeat([7, 5, 5, 9], [9, 6, 4, 3])
    pairs = metrics.match_clusters(truth, result)
    assert pairs == {5: 1, 9: 2}
    assert metrics.segmentation_accuracy(truth, metrics.relabel(result, pairs)) == 9 / 13
    assert metrics.match_clusters(truth, result, background=None) == {5: 1, 7: 0, 9: 2}


def test_validity_indices_by_hand():
    u = np.array([[1, 0], [0.5, 0.5], [0, 0]])
    assert metrics.partition_coefficient(u) == 0.75
    assert metrics.partition_entropy(u) == pytest.approx(np.log(2) / 2)
    assert metrics.xie_beni([1, 2], u[:2], [0, 4]) == pytest.approx((1 + 1 + 1) / 2 / 16)
    assert metrics.simplified_silhouette([[1], [2]], [[0], [4]]) == pytest.approx(1 / 3)
    with pytest.raises(InputError, match="sum to 1"):
        metrics.partition_coefficient([[0.2, 0.2]])
