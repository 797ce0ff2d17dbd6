import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import fbpbench
from support import TINY, predictions


def splits(cli, *options, dataset="synthetic:samples=200"):
    return cli.json("data", "splits", dataset, *options)["folds"]


def subjects(ids):
    return {int(id[-6:]) // 4 for id in ids}


def test_validation_comes_from_training_by_whole_subjects(cli):
    (plain,), (held,) = splits(cli), splits(cli, "--val-fraction", 0.2)
    assert sorted(held["train"] + held["val"]) == plain["train"]
    assert (len(held["val"]), held["test"]) == (24, plain["test"])
    assert not subjects(held["train"]) & subjects(held["val"])


def test_limit_keeps_so_many_of_each_split_and_is_not_official(cli):
    (full,), (few,) = splits(cli, "--val-fraction", 0.2), splits(cli, "--val-fraction", 0.2, "--limit", 7)
    assert all(len(few[name]) == 7 and set(few[name]) < set(full[name]) for name in ("train", "val", "test"))
    assert cli.json("run", *TINY, "--limit", 7)["official"] is False


def test_the_seed_moves_the_training_and_the_split_seed_the_samples(cli):
    base, seeded, split = (
        predictions(cli.json("run", *TINY, "--limit", 20, *extra)) for extra in ([], ["--seed", 1], ["--split-seed", 1])
    )
    assert base.keys() == seeded.keys() != split.keys()
    assert base != seeded


@given(
    st.lists(st.tuples(st.integers(0, 400), st.none() | st.integers(0, 30)), max_size=40), st.integers(), st.randoms()
)
def test_seeded_folds_keep_subjects_and_twins_together_in_any_order(pairs, seed, random):
    pairs = [*pairs, *((1000 + n, None) for n in range(3))]
    samples = [
        fbpbench.Sample(
            str(n),
            np.frombuffer(image.to_bytes(4), np.uint8).reshape(2, 2),
            0,
            subject=None if who is None else str(who),
        )
        for n, (image, who) in enumerate(pairs)
    ]
    folds = fbpbench.seeded_folds(samples, 3, seed)
    assert sorted(id for fold in folds for id in fold.test) == sorted(sample.id for sample in samples)
    for fold in folds:
        for field in (0, 1):
            assert {pairs[int(id)][field] for id in fold.train} & {pairs[int(id)][field] for id in fold.test} <= {None}
    assert fbpbench.seeded_folds(random.sample(samples, len(samples)), 3, seed) == folds
