import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from classifier.networks.plm.network import Plm
from classifier.networks.plm.settings import PlmSettings
from kohate_core.batching import Part
from kohate_core.labels import LabelSpace
from kohate_core.layered import LayeredModel, Stream
from mixtext.distributions import sharpen
from mixtext.objectives import Batch, MixText, Supervised, TMix
from mixtext.schedule import Examples, Schedule
from mixtext.settings import MixTextSettings
from mixtext.tmix import Mix
from tests.support import COMMENTS, FAMILIES

SPACE = LabelSpace(("bad", "clean"))
PLAIN = {"views": 2, "ramp": 0.5, "entropy_weight": 0.1}
PLAIN |= {"unlabeled_weight": 1, "temperature": 0.5}


class Line(LayeredModel):
    """Its inputs are its hidden states, so that losses can be worked out by hand."""

    depth = 0

    def __init__(self):
        super().__init__()
        self.output = nn.Linear(2, 2, bias=False)
        self.output.weight.data = torch.eye(2)

    def default_mix_layers(self):
        return (0,)

    def run_to(self, inputs, layer):
        return (Stream(inputs["x"][:, None], torch.ones(len(inputs["x"]), 1)),)

    def run_from(self, hidden, layer):
        return self.output(hidden[0].states[:, 0])


def batch_of(x, weight=0.7, guesses=None):
    """Two labelled rows, and two unlabeled ones with two views each."""
    mix = Mix(0, weight, torch.tensor([3, 0, 7, 1, 2, 6, 5, 4]))
    return Batch({"x": x}, torch.eye(2), torch.zeros(1, 2), mix, 2, guesses)


def mixtext_loss(batch, progress=0.25, space=SPACE, **changes):
    objective = MixText(Line(), space, MixTextSettings(**PLAIN | changes))
    return objective, *objective(batch, progress)


X = torch.randn(8, 2, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("layer", range(5))
def test_tmix_with_weight_one_is_the_librarys_forward_pass(tiny, family, layer):
    network = Plm.from_pretrained(tiny(family), 2, PlmSettings()).eval()
    inputs = network.collate(COMMENTS[:9])
    mixed = Mix(layer, 1.0, torch.arange(9).roll(1)).of_hidden(network.run_to(inputs, layer))
    states = transformers.AutoModel.from_pretrained(tiny(family))(**inputs).last_hidden_state
    mask = inputs["attention_mask"][..., None]
    torch.testing.assert_close(
        network.encoder.run_between(mixed[0], layer, 4).states, states * mask, atol=1e-4, rtol=0
    )
    expected = network.output((states * mask).sum(1) / mask.sum(1))
    torch.testing.assert_close(network.run_from(mixed, layer), expected, atol=1e-4, rtol=0)


def test_a_mixed_pair_covers_the_union_of_its_masks():
    stream = Stream(torch.tensor([[[2.0], [0.0]], [[4.0], [8.0]]]), torch.tensor([[1.0, 0.0], [1.0, 1.0]]))
    (mixed,) = Mix(0, 0.75, torch.tensor([1, 0])).of_hidden((stream,))
    assert mixed.states.flatten().tolist() == [2.5, 2.0, 3.5, 6.0] and mixed.mask.tolist() == [
        [1, 0.25],
        [1, 0.75],
    ]


def test_the_mixtext_loss_is_the_papers():
    guess = X[2:].softmax(1).view(3, 2, 2).mean(0) ** 2
    targets = torch.cat([torch.eye(2), *[guess / guess.sum(1, keepdim=True)] * 3])
    partners = batch_of(X).mix.partners
    logits, targets = 0.7 * X + 0.3 * X[partners], 0.7 * targets + 0.3 * targets[partners]
    expected = functional.cross_entropy(logits[:2], targets[:2])
    expected += 0.5 * functional.kl_div(logits[2:].log_softmax(1), targets[2:], reduction="batchmean")
    expected += 0.1 * torch.distributions.Categorical(logits=logits[2:]).entropy().mean()
    torch.testing.assert_close(mixtext_loss(batch_of(X))[1], expected)


def test_supervised_and_tmix_losses_match_torch_for_many_labels():
    space, truth = LabelSpace(("a", "b"), multi_label=True), X > 0
    batch = Batch({"x": X}, truth.float(), torch.zeros(2, 2), Mix(0, 0.6, torch.arange(8).roll(1)))
    torch.testing.assert_close(
        Supervised(Line(), space)(batch, 0)[0], functional.binary_cross_entropy_with_logits(X, truth.float())
    )
    mixed = (0.6 * values + 0.4 * values.roll(1, 0) for values in (X, truth.float()))
    torch.testing.assert_close(
        TMix(Line(), space)(batch, 0)[0], functional.binary_cross_entropy_with_logits(*mixed)
    )


@pytest.mark.parametrize("space", [SPACE, LabelSpace(("a", "b"), multi_label=True)])
@pytest.mark.parametrize(
    "change",
    [
        {"unlabeled_weight": 2},
        {"entropy_weight": 0.5},
        {"entropy_margin": 0.6},
        {"temperature": 0.3},
        {"ramp": 1},
        {"view_weights": (2, 1, 1)},
        {"view_weights": (1, 2, 1)},
        {"view_weights": (1, 1, 2)},
    ],
    ids=str,
)
def test_every_weight_changes_the_loss(change, space):
    assert (
        abs(mixtext_loss(batch_of(X), space=space, **change)[1] - mixtext_loss(batch_of(X), space=space)[1])
        > 1e-5
    )


@pytest.mark.parametrize("guesses", [None, torch.tensor([[0.0, 1.0]] * 2)])
def test_extreme_logits_in_bf16_stay_finite(guesses):
    with torch.autocast("cpu", torch.bfloat16):
        objective, loss, figures = mixtext_loss(
            batch_of(torch.tensor([[200.0, -200.0]] * 8), guesses=guesses), temperature=0.05
        )
    loss.backward()
    gradient = objective.model.output.weight.grad
    assert loss.isfinite() and gradient.isfinite().all() and gradient.any()
    assert all(value.isfinite() for value in figures.values())


def test_guesses_made_before_training_are_the_pools_targets():
    guesses = torch.tensor([[0.9, 0.1], [0.3, 0.7]])
    batch = Batch({"x": X[:4]}, torch.eye(2), torch.zeros(1, 2), Mix(0, 1.0, torch.arange(4)), 2, guesses)
    expected = functional.cross_entropy(X[:2], torch.eye(2))
    expected += functional.kl_div(X[2:4].log_softmax(1), guesses, reduction="batchmean")
    torch.testing.assert_close(mixtext_loss(batch, temperature=1, ramp=0, entropy_weight=0)[1], expected)


def test_side_outputs_learn_only_where_they_have_a_target():
    objective, logits = Supervised(Line(), SPACE), torch.randn(2, 6, requires_grad=True)
    targets = torch.tensor([[1, 0, 1, 0, 0.5, 0], [0, 1, *[torch.nan] * 4]])
    objective.side_loss(logits, targets).sum().backward()
    torch.testing.assert_close(logits.grad[0, 2:], (logits.sigmoid() - targets)[0, 2:] / 2)
    assert not logits.grad[1].any() and not logits.grad[:, :2].any()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(0.1, 1))
def test_sharpening_is_a_normalised_power(seed, temperature):
    guesses = torch.randn(64, 1, 2, generator=torch.Generator().manual_seed(seed)).softmax(-1)
    powered = guesses ** (1 / temperature)
    torch.testing.assert_close(sharpen(guesses, temperature), powered / powered.sum(-1, keepdim=True))


POOL = COMMENTS[20:60]
VIEWS = {text: [f"{text}|0", f"{text}|1"] for text in POOL}


def schedule_of(guesses):
    labelled = Examples(COMMENTS[:20], np.eye(2)[[0] * 15 + [1] * 5])
    mixing = MixTextSettings(views=2, unlabeled_ratio=2)
    return Schedule(labelled, list, mixing, (0,), 4, 0, views=VIEWS, pool=Examples(POOL, guesses))


def test_a_schedule_lines_views_up_with_their_sources_however_it_is_split():
    schedule = schedule_of(None)
    texts = schedule(3, Part()).inputs
    assert len(texts) == 4 + 3 * 8
    assert all(
        {a, b} == set(VIEWS[source])
        for source, a, b in zip(texts[4:12], texts[12:20], texts[20:], strict=True)
    )
    assert sorted(schedule.texts(3, Part(0, 2)) + schedule.texts(3, Part(1, 2))) == sorted(texts)


def test_each_view_keeps_its_sources_guess():
    schedule, met = schedule_of(np.arange(80).reshape(40, 2)), set()
    for step in range(100):
        batch = schedule(step, Part())
        met |= set(batch.inputs[4:])
        assert [2 * POOL.index(text.partition("|")[0]) for text in batch.inputs[4:]] == batch.guesses[
            :, 0
        ].tolist()
    assert len(met) == 3 * len(POOL)
