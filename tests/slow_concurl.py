"""ConCURL's losses, one sample and one transform at a time, as the paper writes them."""

import torch


def unit(vector):
    return vector / vector.norm()


def scores(embeddings, prototypes):
    return torch.stack([torch.stack([unit(z) @ c for c in prototypes]) for z in embeddings])


def codes(view_scores, epsilon, iterations):
    table = (view_scores.detach() / epsilon).exp()
    for _ in range(iterations):
        table = table / table.sum(dim=0, keepdim=True)
        table = table / table.sum(dim=1, keepdim=True)
    return table


def cross_entropy(targets, view_scores, temperature):
    rows = zip(targets, view_scores, strict=True)
    return -sum(q @ (s / temperature).softmax(dim=0).log() for q, s in rows) / len(targets)


def swapped(both_codes, both_scores, temperature):
    first = cross_entropy(both_codes[1], both_scores[0], temperature)
    return (first + cross_entropy(both_codes[0], both_scores[1], temperature)) / 2


def byol(predictions, targets):
    total = 0
    for view in (0, 1):
        pairs = zip(predictions[view], targets[1 - view], strict=True)
        total += sum(2 - 2 * unit(y) @ unit(t.detach()) for y, t in pairs) / predictions.shape[1]
    return total


def cluster_and_consensus(embeddings, prototypes, matrices, temperature=0.1, epsilon=0.05):
    plain = [scores(view, prototypes) for view in embeddings]
    both_codes = [codes(view, epsilon, 3) for view in plain]
    consensus = 0
    for matrix in matrices:
        moved = [unit(matrix @ c) for c in prototypes.detach()]
        transformed = [scores(view @ matrix.T, moved) for view in embeddings]
        consensus += swapped(both_codes, transformed, temperature) / len(matrices)
    return swapped(both_codes, plain, temperature), consensus
