"""A pairwise ranking loss. The pairs come from within the batch."""


def loss(task, weight):
    def ranking(outputs, batch, progress):
        true = batch.target[:, None] - batch.target
        predicted = outputs.prediction[:, None] - outputs.prediction
        hinge = (true.abs() - true.sign() * predicted).relu()
        return (outputs.prediction - batch.target).square().mean() + weight * hinge.mean()

    return ranking
