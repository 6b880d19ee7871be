"""What keeps a GPU busy, as far as a CPU can show it. benchmarks/cuda_check.py does the rest."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from training.learning.losses.score import LOSSES

from support import blobs
from trials import (
    FORMS,
    UNTRAINED,
    finished,
    new_trial,
    noise_images,
    on_cpu,
    saved_state,
    trial_of,
)

CNN = {"encoder": "small_cnn", "encoder_width": 2}
# They read a tensor's values on the host, or copy Python's values to the device.
WAITING = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "lift_fresh", "equal")


def photos():
    return on_cpu(noise_images(64, 3, 8, 8), blobs(64)[1])


class Waits(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        name = operation.overloadpacket.__name__
        indices = arguments[1] if name in ("index", "index_put_") else ()
        is_masked = any(index is not None and index.dtype == torch.bool for index in indices)
        if is_masked or any(part in name for part in WAITING):
            self.seen.add(name)
        return operation(*arguments, **(keywords or {}))


def waits_by_stage(trial):
    found = {}
    for stage in trial.method.stages():
        batches = trial.batches_for(stage)
        trial.step(batches.batch(0), stage, 0, 2)
        with Waits() as waits:
            trial.step(batches.batch(1), stage, 1, 2)
        if waits.seen:
            found[stage.name] = waits.seen
    return found


@pytest.mark.parametrize("form", [form for form in FORMS if form not in UNTRAINED])
def test_no_step_waits_for_the_device_but_where_a_transport_plan_is_solved(form):
    solving = {"protocol": "rebalance", "protocol-learned": "rebalance", "concurl-partial": "train"}
    expected = [solving[form]] if form in solving else []
    for trial in (trial_of(form), trial_of(form, photos(), **CNN)):
        assert list(waits_by_stage(trial)) == expected


@pytest.mark.parametrize("loss", LOSSES)
def test_none_of_scores_losses_waits(loss):
    assert waits_by_stage(new_trial(method="score", loss=loss, optimiser="sgd")) == {}


@pytest.mark.parametrize("form", ["concurl", "act-prev_step", "protocol", "score"])
def test_training_during_the_scoring_changes_no_result_also_across_restarts(form):
    settings = {"epochs": 8, "eval_every": 1, "milestones": (0.5,)}
    in_turn, trial = finished(trial_of(form, **settings)), trial_of(form, overlaps=True, **settings)
    epochs_ahead = 0
    while not trial.finished:
        trial.advance()
        assert trial.history == in_turn.history[: len(trial.history)]
        state, trial = saved_state(trial), trial_of(form, overlaps=True, **settings)
        epochs_ahead += state["ahead"] is not None
        trial.load_state_dict(state)
    assert epochs_ahead > 1
    assert_close(trial.method.state_dict(), in_turn.method.state_dict(), atol=0, rtol=0)


def test_a_trial_that_is_cut_short_is_scored_as_its_weights_stand():
    trial = new_trial(overlaps=True, eval_every=1)
    trial.advance()
    trial.evaluate()
    assert trial.history == finished(new_trial(eval_every=1)).history[:2]


def test_no_epoch_is_trained_ahead_once_the_time_is_up():
    trial = new_trial(overlaps=True, eval_every=1)
    trial.advance(spare_seconds=0)
    assert trial.state_dict()["ahead"] is None


def test_the_graph_is_brought_to_the_device_once():
    data = on_cpu(*blobs())
    rows = torch.arange(4)
    assert data.having_read(rows, data.read(rows)).neighbours is data.neighbours


def test_fused_sgd_takes_on_the_parameters_of_a_later_stage():
    assert finished(trial_of("protocol", optimiser="sgd", epochs=8)).history[-1]["acc"] > 0.5


def test_a_checkpoint_in_another_memory_layout_goes_on_alike():
    data = photos()
    broken, restored = new_trial(data, **CNN), new_trial(data, **CNN)
    broken.advance()
    state = saved_state(broken)
    for own in state["optimiser"]["state"].values():
        own.update({name: values.contiguous() for name, values in own.items()})
    restored.load_state_dict(state)
    assert finished(restored).history == finished(broken).history


def test_a_warm_worker_compiles_an_architecture_once():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    with torch.compiler.set_stance(force_backend=backend):
        compiled = finished(new_trial(compile=True))
        first = len(graphs)
        finished(new_trial(compile=True, num_transforms=5, learning_rate=0.02))
    assert len(graphs) == first > 0
    assert_close(compiled.method.state_dict(), finished(new_trial()).method.state_dict())
