"""The entries. Their factories are named as text, so that listing them does not import torch."""

import fbpbench

SCORES = ["regression"]


@fbpbench.hookimpl
def fbpbench_models():
    return [
        fbpbench.ModelEntry(
            "ldl-net",
            "Predicts the distribution of ratings, and scores by its mean",
            "fbpbench_examples.distribution:model",
            tasks=SCORES,
        ),
        fbpbench.ModelEntry(
            "attribute-net",
            "Scales and shifts its features by each sample's attributes",
            "fbpbench_examples.attributes:model",
            reads=["attributes"],
        ),
    ]


@fbpbench.hookimpl
def fbpbench_losses():
    return [
        fbpbench.LossEntry(
            "ldl",
            "KL divergence from the rating histogram, plus squared error; for ldl-net",
            "fbpbench_examples.distribution:loss",
            tasks=SCORES,
            reads=["histogram"],
        ),
        fbpbench.LossEntry(
            "pairwise",
            "Squared error, plus a hinge on the order of every pair in the batch",
            "fbpbench_examples.ranking:loss",
            tasks=SCORES,
            options={"weight": 1.0},
        ),
        fbpbench.LossEntry(
            "centre",
            "Cross-entropy, plus the distance of the features from a learned centre per class",
            "fbpbench_examples.centre:CentreLoss",
            tasks=["classification"],
            options={"weight": 0.01},
        ),
    ]
