"""Combines trials of every kind, each weighted by how likely it is to be right."""

import json
from dataclasses import replace

import numpy as np

from training.clustering.consensus import renumbered, tally, vote
from training.clustering.ensembles import MAX_CANDIDATES, Ensemble, TrialPool, cluster_stability
from training.clustering.fused_features import fused_features
from training.clustering.lda_refinement import refine_with_lda
from training.clustering.partitions import Graph
from training.selection.validity.confidence import confidence_from, signs_of_confidence
from training.selection.validity.posterior import Posterior, agreements
from training.selection.validity.reference import Reference

MAX_CONFIDENCE_IN_NOISE = 0.65


def posterior_vote(pool: TrialPool) -> Ensemble:
    ensemble = uncalibrated_vote(pool)
    consensus = ensemble.consensus
    confidence = confidence_from(signs_in(pool, ensemble), consensus.assignments, pool.hints)
    confidence = confidence.clip(max=MAX_CONFIDENCE_IN_NOISE if pool.looks_like_noise else 1)
    return replace(ensemble, consensus=replace(consensus, confidence=confidence))


def uncalibrated_vote(pool: TrialPool) -> Ensemble:
    """Its confidence is still each row's share of the votes."""
    rows, clusters = pool.ranked[:MAX_CANDIDATES], pool.clusters
    posterior = _posterior(pool)
    voters = posterior.voters(pool.max_members)
    members, weights = [rows[n] for n in voters], posterior.weights[voters]
    assignments = np.stack([pool.assignments(row) for row in members])
    graph = Graph.of(pool.dataset, clusters)
    refined, _ = refine_with_lda(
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


def signs_in(pool: TrialPool, ensemble: Ensemble) -> dict[str, np.ndarray]:
    graph, stability = (
        Graph.of(pool.dataset, pool.clusters),
        cluster_stability(pool, ensemble.consensus),
    )
    return signs_of_confidence(
        ensemble.consensus,
        graph.neighbours[:, : 3 * graph.reach],
        np.zeros(pool.clusters) if stability is None else stability,
        ensemble.weights @ [row["objective"] for row in ensemble.members],
    )


def _posterior(pool: TrialPool) -> Posterior:
    rows, hints = pool.ranked[:MAX_CANDIDATES], pool.hints
    compared = Reference.of(pool.dataset).rows
    samples, evidence = [], []
    for assignments in map(pool.assignments, rows):
        samples.append(assignments[compared])
        evidence.append(hints.log_likelihood(assignments[hints.rows]) if hints else 0)
    accuracies = np.array([row["objective"] for row in rows])
    alike = agreements(np.stack(samples), pool.clusters)
    return Posterior.of(accuracies, alike, np.array(evidence) if hints else None)
