"""A run.json whose digest is right may still say anything."""

import copy

from behaviour_studies import train, write_study

from dyadscope.runs import Run
from experiments import api

ODD = [None, -1, 0, 1e300, 10**12, "../x", [], {}]


def places(tree, path=()):
    items = tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ()
    for key, value in items:
        yield (*path, key)
        yield from places(value, (*path, key))


def test_any_odd_value_gives_bouts_or_a_message(tmp_path):
    study = write_study(tmp_path / "study", points=True)
    run = Run(train(study, tmp_path / "run"))
    sound, outcomes = run.manifest, []
    for *parents, key in places(sound["predictor"], ("predictor",)):
        for value in ODD:
            holder = manifest = copy.deepcopy(sound)
            for parent in parents:
                holder = holder[parent]
            holder[key] = value
            run.write_manifest(manifest)
            try:
                outcomes.append(type(api.predict(run, study / "features/r0.npy")))
            except api.InputError:
                outcomes.append(api.InputError)
            except Exception as error:
                outcomes.append((*parents, key, value, repr(error)))
    assert set(map(str, outcomes)) == {str(list), str(api.InputError)}
