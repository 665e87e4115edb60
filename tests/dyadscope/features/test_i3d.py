import os

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from videos import numbered

from dyadscope.errors import InputError
from dyadscope.features.i3d import I3D, _pool

# What piergiaj/pytorch-i3d (05783d1) gives for CLIP with the test weights: Mixed_5c, averaged over space.
CLIP = torch.tensor(np.stack([np.roll(numbered(3 * i + 5, 224, 224), 4 * i, 1) for i in range(16)]))[None]
CHANNELS = [23, 65, 324, 357, 928, 1012]
VALUES = [
    [0.16358, 0.50681, 0.06574, 0.11500, 0.71835, 0.08149],
    [0.48887, 0.25915, 0.31951, 0.37185, 0.71835, 0.08149],
]
NORMS = [3.729987, 7.806056]


@pytest.fixture(scope="module")
def weights(models):
    return models / "rgb_imagenet.pt"


@pytest.fixture(scope="module")
def network(weights):
    return I3D.load(weights, 3)


def test_fp32_matches_the_published_implementation(network):
    features = network(CLIP)[0]
    np.testing.assert_allclose(features[:, CHANNELS], VALUES, atol=1e-4)
    np.testing.assert_allclose(features.norm(dim=1), NORMS, atol=1e-4)


def test_bf16_keeps_the_direction_of_each_step(network, weights):
    rounded = I3D.load(weights, 3, torch.bfloat16)(CLIP)
    assert F.cosine_similarity(rounded, network(CLIP), dim=-1).min() > 0.9999


def test_other_steps_agree_with_the_usual_one(network):
    usual = network(CLIP)
    torch.testing.assert_close(network(CLIP, 4)[:, 1::2], usual)
    torch.testing.assert_close(network(CLIP, 16), usual.mean(1, keepdim=True))


def test_pooling_by_axis_is_same_padded_max_pooling():
    x = torch.randn(2, 3, 4, 6, 8).relu()
    assert torch.equal(_pool(x, (2, 3, 4), 1, (-1, 1)), F.max_pool3d(x, 3, 1, 1))
    assert torch.equal(_pool(x, (2, 3, 4), 2, (1, 2)), F.max_pool3d(F.pad(x, (0, 1) * 3), 3, 2))
    assert torch.equal(_pool(x, (2,), 2, (-1,)), F.max_pool3d(F.pad(x, (0, 0, 0, 0, 1, 0)), (2, 1, 1)))


def test_the_older_file_format_of_the_published_weights_loads(network, weights, tmp_path):
    torch.save(torch.load(weights), tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    assert torch.equal(I3D.load(tmp_path / "old.pt", 3).stem.weight, network.stem.weight)


def test_loading_is_strict(weights, tmp_path):
    with pytest.raises(InputError, match="Conv3d_1a_7x7"):
        I3D.load(weights, 2)
    state = torch.load(weights)
    del state["Mixed_4e.b2b.bn.running_var"]
    torch.save(state, tmp_path / "part.pt")
    with pytest.raises(InputError, match=r"Mixed_4e\.b2b"):
        I3D.load(tmp_path / "part.pt", 3)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"a": MakesAFolder()}, tmp_path / "other.pt")
    with pytest.raises(InputError, match="not a file of tensors"):
        I3D.load(tmp_path / "other.pt", 3)
    assert not (tmp_path / "made").exists()
