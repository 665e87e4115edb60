from pathlib import Path

import numpy as np
import pytest
import torch
from behaviour_studies import edit, write_study

from datamodules.behaviour import BehaviourData
from datamodules.behaviour_batches import Clip, Track, build_batch
from dyadscope.behaviour.loading import load_study
from dyadscope.behaviour.study import BehaviourStudy


def data_of(subsets, behaviours, **options):
    study = BehaviourStudy(Path(), tuple(item for own in subsets.values() for item in own))
    return BehaviourData.of_subsets(study, subsets, behaviours, 0, **options)


def one_track(root, annotations, ignore=()):
    write_study(root, [("train", 1)], steps=12)
    events = [{"label": "look", "segment": segment} for segment in annotations]
    edit(root, lambda database: database["r0"].update(annotations=events, ignore=list(ignore)))
    return [Track.of(load_study(root).recordings[0], ["look"])]


def test_targets_are_in_steps_from_each_centre(tmp_path):
    batch = build_batch(one_track(tmp_path, [[0.3, 1.0]]), 1, [Clip(0, 0, 6)])  # centres at 0.125, 0.375, ...
    assert batch.inside[0, :, 0].tolist() == [False, True, True, True, False, False]
    assert batch.marks[0, :, 0, 0].tolist() == pytest.approx([0, 0.8, 1, 1, 0, 0])
    assert batch.marks[0, :, 0, 1].tolist() == pytest.approx([0.3, 0.7, 0, 0, 0, 0])
    assert batch.marks[0, :, 0, 2].tolist() == pytest.approx([0, 0, 0, 0.5, 0.5, 0])
    assert batch.distances[0, 2, 0].tolist() == pytest.approx([1.3, 1.5])


def test_a_clip_run_backwards_swaps_starts_and_ends(tmp_path):
    tracks = one_track(tmp_path, [[0.3, 1.05]], ignore=[[2, 2.25]])
    both = build_batch(tracks, 1, [Clip(0, 0, 10), Clip(0, 0, 10, backwards=True)])
    for forwards, backwards in (both.features, both.coded, both.inside):
        assert torch.equal(forwards, backwards.flip(0))
    torch.testing.assert_close(both.distances[0], both.distances[1].flip(0, 2))
    torch.testing.assert_close(both.marks[0], both.marks[1].flip(0)[..., [0, 2, 1]])


def test_a_rare_behaviour_gets_more_than_its_share_of_crops(tmp_path):
    write_study(tmp_path, [("train", 1)], steps=20_000)
    edit(
        tmp_path,
        lambda database: database["r0"]["annotations"].append({"label": "rare", "segment": [99, 100]}),
    )
    data = data_of({"train": load_study(tmp_path).recordings}, ["look", "rare"])
    seen = torch.cat([batch.inside[..., 1].any(dim=1) for batch in data.train_dataloader()])
    assert 0.08 < seen.float().mean() < 0.2  # by its time alone, under 0.01


def test_an_event_between_two_centres_is_still_learnt(tmp_path):
    batch = build_batch(one_track(tmp_path, [[0.51, 0.6]]), 1, [Clip(0, 0, 6)])
    assert not batch.inside.any()
    assert (batch.distances[0, :, 0, 0] > 0).nonzero().tolist() == [[2]]


def test_padding_and_uncoded_steps_are_masked(tmp_path):
    batch = build_batch(one_track(tmp_path, [], ignore=[[0.5, 1.0]]), 1, [Clip(0, 0, 6), Clip(0, 9, 6)])
    assert batch.mask.int().tolist() == [[1] * 6, [1, 1, 1, 0, 0, 0]]
    assert batch.coded[..., 0].int().tolist() == [[1, 1, 0, 0, 1, 1], [1, 1, 1, 0, 0, 0]]


def test_whole_recordings_come_once_an_epoch_beside_others_of_their_length(tmp_path):
    recordings = load_study(write_study(tmp_path, [("train", 30)], steps=20)).recordings
    batches = list(data_of({"train": recordings}, ["look"], batch_size=3, crop=False).train_dataloader())
    assert sorted(name for batch in batches for name in batch.names) == sorted(
        item.name for item in recordings
    )
    assert np.mean([batch.mask.float().mean() for batch in batches]) > 0.85


def test_a_recording_shorter_than_the_crop_is_trained_on(tmp_path):
    recordings = load_study(write_study(tmp_path, [("train", 2)], steps=30)).recordings
    data = data_of({"train": recordings}, ["look"], crop_steps=34, epoch_batches=3)
    sizes = {size for batch in data.train_dataloader() for size in batch.mask.sum(1).tolist()}
    assert sizes == {30, 34}


def test_normalisation_is_fitted_to_training_recordings_alone(tmp_path):
    first, second = load_study(write_study(tmp_path, [("train", 2)])).recordings
    mean, deviation = data_of({"train": [first], "val": [second]}, ["look"]).training_set.statistics()
    values = torch.from_numpy(first.stored.read())
    torch.testing.assert_close((mean, deviation), (values.mean(0), values.std(0, correction=0)))


def test_pooled_steps_are_means_even_at_the_ragged_end(tmp_path):
    features = load_study(write_study(tmp_path, [("train", 1)], steps=20)).recordings[0].stored
    stored = features.read()
    expected = [stored[:8].mean(0), stored[8:16].mean(0), stored[16:].mean(0)]
    np.testing.assert_allclose(features.pooled(8).read(), expected, atol=1e-6)
