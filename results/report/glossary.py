"""The terms that the page explains, where a reader first meets them and at its end."""

import re

from markupsafe import Markup, escape

TERMS = {
    "balanced ACC": "The mean of each class's accuracy, so that all classes count equally.",
    "ACC": "The share of samples that are right, once each cluster is matched to one label.",
    "NMI": "Normalised mutual information with the labels: 0 if unrelated, 1 if the same groups.",
    "ARI": "Adjusted Rand index against the labels: 0 by chance, 1 if the same groups.",
    "AP50": "Average precision, where a box must overlap its object by an IoU of 0.5.",
    "modularity": "How much more often than by chance near neighbours share a cluster.",
    "validity": "The accuracy that is expected of a clustering, estimated without labels.",
    "separation": "How few neighbours lie across each cluster's border; about 1 is best.",
    "stability": "How well a cluster recurs in other good trials, from 0 to 1.",
    "confidence": "The estimated chance that a sample is in the right group, from 0 to 1.",
    "novelty": "How unlike the training samples one is: at 99, only 1% of them are more so.",
    "support": "How strongly the data favours a number of clusters. The highest is taken.",
    "leak": "How many near neighbours lie across a cluster's border: 0 for none, 1 as by chance.",
    "head": "The accuracy on the largest 30% of the classes.",
    "medium": "The accuracy on the classes between the largest and the smallest 30%.",
    "tail": "The accuracy on the smallest 30% of the classes.",
    "ensemble": "The best trials, combined into one answer.",
    "pruned": "Stopped early, because other trials were doing better.",
    "collapsed": "Put nearly all samples in one cluster, or left most clusters empty.",
}
_ANY_TERM = re.compile(rf"\b({'|'.join(map(re.escape, TERMS))})\b", re.IGNORECASE | re.ASCII)
_BY_LOWER_CASE = {term.lower(): meaning for term, meaning in TERMS.items()}


def explained(text: str) -> Markup:
    """Escape the text, and give each term in it its meaning as a tooltip."""
    parts = _ANY_TERM.split(text)
    tag = Markup('<abbr tabindex="0" title="{}">{}</abbr>')
    return Markup().join(
        tag.format(_BY_LOWER_CASE[part.lower()], part) if number % 2 else escape(part)
        for number, part in enumerate(parts)
    )
