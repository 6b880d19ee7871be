"""Combines trials of every kind, each weighted by how likely it is to be right."""

import json
from dataclasses import replace

import numpy as np

from training.clustering.consensus import renumbered, tally, vote
from training.clustering.ensembles import MAX_CANDIDATES, Ensemble, TrialPool
from training.clustering.fused_features import fused_features
from training.clustering.lda_refinement import refine_with_lda
from training.clustering.partitions import Graph
from training.selection.validity.posterior import Posterior, agreements
from training.selection.validity.reference import Reference


def posterior_vote(pool: TrialPool) -> Ensemble:
    rows, clusters = pool.ranked[:MAX_CANDIDATES], pool.clusters
    posterior = _posterior(pool)
    voters = posterior.voters(pool.max_members)
    members, weights = [rows[n] for n in voters], posterior.weights[voters]
    assignments = np.stack([pool.assignments(row) for row in members])
    graph = Graph.of(pool.dataset, clusters)
    refined = refine_with_lda(
        vote(assignments, weights, clusters).assignments,
        clusters,
        graph.neighbours[:, : graph.reach],
        fused_features(
            pool.dataset, pool.device, [json.loads(members[0]["settings"])["preprocessing"]]
        ),
    )
    consensus = tally(assignments, weights, refined, clusters)
    ensemble = Ensemble(members, weights / weights.sum(), consensus, winner=rows[0])
    if posterior.runner_up is None:
        return ensemble
    rival = pool.assignments(rows[posterior.runner_up])
    return replace(ensemble, runner_up=renumbered(rival, consensus.assignments, clusters))


def _posterior(pool: TrialPool) -> Posterior:
    rows, compared = pool.ranked[:MAX_CANDIDATES], Reference.of(pool.dataset).rows
    samples = np.stack([pool.assignments(row)[compared] for row in rows])
    accuracies = np.array([row["objective"] for row in rows])
    return Posterior.of(accuracies, agreements(samples, pool.clusters))
