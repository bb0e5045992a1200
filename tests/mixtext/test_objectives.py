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
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.layered import LayeredModel, Stream
from mixtext.guessing import align, sharpen
from mixtext.objectives import Batch, MixText, Supervised, TMix
from mixtext.schedule import Schedule
from mixtext.settings import MixTextSettings
from mixtext.tmix import Mix
from tests.support import COMMENTS, FAMILIES

SPACE = LabelSpace(("bad", "clean"))
PLAIN = {"teacher_share": 0, "views": 2, "ramp": 0.5, "entropy_weight": 0.1}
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


def batch_of(x, weight=0.7, teacher=None):
    """Two labelled rows, and two unlabeled ones with two views each."""
    mix = Mix(0, weight, torch.tensor([3, 0, 7, 1, 2, 6, 5, 4]))
    return Batch({"x": x}, torch.eye(2, dtype=torch.bool), torch.zeros(1, 2), mix, 2, teacher)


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
    batch = Batch({"x": X}, truth, torch.zeros(2, 2), Mix(0, 0.6, torch.arange(8).roll(1)))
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


def test_the_teacher_gives_way_to_the_model_over_the_steps():
    teacher = torch.tensor([[0.9, 0.1], [0.3, 0.7]])
    objective, *_ = mixtext_loss(batch_of(X), teacher_share=0.5)
    own, hidden = X[2:].softmax(1).view(3, 2, 2).mean(0), Line().run_to({"x": X}, 0)
    torch.testing.assert_close(objective.guess(batch_of(X, teacher=teacher), hidden, 0.0)[:, 0], teacher)
    # The model's own half of the last guess keeps its order of the rows, at the teacher's class balance.
    own_half = 2 * objective.guess(batch_of(X, teacher=teacher), hidden, 1.0)[:, 0] - teacher
    torch.testing.assert_close(own_half.mean(0), teacher.mean(0), atol=0.01, rtol=0)
    assert torch.equal(own_half[:, 0].argsort(), own[:, 0].argsort())


@pytest.mark.parametrize("teacher", [None, torch.tensor([[0.0, 1.0]] * 2)])
def test_extreme_logits_in_bf16_stay_finite(teacher):
    with torch.autocast("cpu", torch.bfloat16):
        objective, loss, figures = mixtext_loss(
            batch_of(torch.tensor([[200.0, -200.0]] * 8), teacher=teacher), temperature=0.05
        )
    loss.backward()
    gradient = objective.model.output.weight.grad
    assert loss.isfinite() and gradient.isfinite().all() and gradient.any()
    assert all(value.isfinite() for value in figures.values())


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(0.15, 0.85), st.floats(0.1, 1))
def test_alignment_meets_the_balance_and_sharpening_keeps_the_order(seed, share, temperature):
    guesses = torch.randn(64, 1, 2, generator=torch.Generator().manual_seed(seed)).softmax(-1)
    aligned = align(guesses, torch.tensor([[share, 1 - share]]))
    assert aligned.mean(0)[0, 0] == pytest.approx(share, abs=0.01)
    assert torch.equal(aligned[:, 0, 0].argsort(), guesses[:, 0, 0].argsort())
    powered = guesses ** (1 / temperature)
    torch.testing.assert_close(sharpen(guesses, temperature), powered / powered.sum(-1, keepdim=True))


def test_a_schedule_lines_views_up_with_their_sources_however_it_is_split():
    labelled = Labelled(COMMENTS[:20], np.eye(2, dtype=bool)[[0] * 15 + [1] * 5], SPACE, np.arange(20))
    views = {text: [f"{text}/0", f"{text}/1"] for text in COMMENTS[20:60]}
    schedule = Schedule(
        labelled,
        list,
        MixTextSettings(views=2, unlabeled_ratio=2),
        (0,),
        4,
        0,
        1.0,
        views,
        0.0,
        COMMENTS[20:60],
    )
    texts = schedule(3, Part()).inputs
    assert len(texts) == 4 + 3 * 8
    assert all(
        {a, b} == set(views[source])
        for source, a, b in zip(texts[4:12], texts[12:20], texts[20:], strict=True)
    )
    assert sorted(schedule.texts(3, Part(0, 2)) + schedule.texts(3, Part(1, 2))) == sorted(texts)
    assert schedule.prior.exp().flatten().tolist() == pytest.approx([0.75, 0.25], abs=0.02)
