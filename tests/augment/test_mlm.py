import json
import math

import numpy as np
import pytest
import torch
import transformers

import kohate
from augment.mlm.masking import MaskedLmObjective, Masker
from augment.mlm.model import MaskedLm, prepare_new_head
from augment.mlm.scratch import learn_tokenizer
from kohate_core.batching import Part
from kohate_core.encoders.loading import load_masked_lm
from kohate_core.encoders.tokens import TextTokenizer
from tests.support import COMMENTS, FAMILIES, QUICK, TEST, UNLABELED, read_csv, tiny_model


def masked(folder, seed, rows=500, part=Part()):  # noqa: B008
    tokenizer = TextTokenizer.load(folder)
    masker = Masker(tokenizer, 0.15, np.arange(5, tokenizer.size), torch.arange(tokenizer.size))
    return tokenizer, masker(tokenizer.encode(COMMENTS).split_long(60), np.arange(rows), [seed], part)


def test_masks_are_80_10_10_of_15_percent_and_new_each_time(tiny):
    tokenizer = TextTokenizer.load(tiny("bert"))
    batches = [masked(tiny("bert"), seed)[1] for seed in range(8)]
    shown = torch.cat([batch.inputs["input_ids"][batch.chosen] for batch in batches])
    targets = torch.cat([batch.targets for batch in batches])
    assert len(targets) / 8 / tokenizer.encode(COMMENTS).lengths.sum() == pytest.approx(0.15, abs=0.01)
    assert (shown == tokenizer.mask).float().mean() == pytest.approx(0.8, abs=0.02)
    assert (shown == targets).float().mean() == pytest.approx(0.1, abs=0.02)
    assert not torch.isin(targets, torch.tensor([tokenizer.pad, tokenizer.first, tokenizer.last])).any()
    assert not torch.equal(batches[0].chosen, batches[1].chosen)


@pytest.mark.parametrize("family", FAMILIES)
def test_loss_and_gradients_equal_the_librarys(tiny, family):
    _, batch = masked(tiny(family), 0, rows=24)
    ours, theirs = load_masked_lm(tiny(family))[0], load_masked_lm(tiny(family))[0]
    loss, _ = MaskedLmObjective(MaskedLm(ours))(batch, 0.0)
    labels = torch.full_like(batch.inputs["input_ids"], -100)
    labels[batch.chosen] = batch.targets
    expected = theirs(**batch.inputs, labels=labels).loss
    (loss + expected).backward()
    torch.testing.assert_close(loss, expected)
    for mine, reference in zip(ours.parameters(), theirs.parameters(), strict=True):
        torch.testing.assert_close(mine.grad, reference.grad, atol=2e-5, rtol=1e-3)


def test_a_new_head_starts_near_the_unigram_model(tiny):
    tokenizer, batch = masked(tiny("discriminator"), 0)
    pretrained, has_head = load_masked_lm(tiny("discriminator"))
    counts = np.bincount(tokenizer.encode(COMMENTS).values, minlength=tokenizer.size)
    prepare_new_head(pretrained, counts)
    loss, _ = MaskedLmObjective(MaskedLm(pretrained))(batch, 0.0)
    unigram = -np.log(counts[batch.targets] / counts.sum()).mean()
    assert not has_head and loss.item() == pytest.approx(unigram, abs=0.25)
    assert pretrained.get_output_embeddings().weight is pretrained.get_input_embeddings().weight


@pytest.mark.parametrize("family", [*FAMILIES, "discriminator"])
def test_training_lowers_the_dev_loss_and_saves_a_plain_checkpoint(tmp_path, tiny, family):
    settings = QUICK | {"mlm.fit.max_steps": 30, "mlm.fit.learning_rate": 3e-3}
    corpus = [f"오늘도 비가 온다 {text[:3]}" for text in COMMENTS]
    figures = kohate.mlm([corpus], tmp_path, model=tiny(family), settings=settings)
    assert figures["loss"] < figures["history"][0]["validation_loss"] - 0.05
    assert figures["perplexity"] == pytest.approx(math.exp(figures["loss"]))
    assert (
        json.loads((tmp_path / "metrics.json").read_text())["masked_accuracy"] == figures["masked_accuracy"]
    )
    _, report = transformers.AutoModelForMaskedLM.from_pretrained(tmp_path, output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]


def test_a_trimmed_vocabulary_is_saved_whole(tmp_path):
    base = tiny_model(tmp_path / "base", "xlm-roberta", spare_rows=5000)
    kohate.mlm(UNLABELED, tmp_path / "out", model=base, settings=QUICK)
    before, after = (
        load_masked_lm(folder)[0].get_input_embeddings().weight for folder in (base, tmp_path / "out")
    )
    assert (
        torch.equal(before[-5000:], after[-5000:])
        and (before[:-5000] != after[:-5000]).any(1).float().mean() > 0.3
    )


def test_one_tiny_comment_keeps_the_loss_finite(tmp_path, tiny):
    figures = kohate.mlm(
        [["헐"]], tmp_path, model=tiny("electra"), max_steps=100, settings={"mlm.fit.batch_size": 4}
    )
    assert figures["steps"] == 100 and all(math.isfinite(entry["loss"]) for entry in figures["history"][1:])


def test_test_text_and_duplicates_stay_out(tmp_path, tiny):
    leaked = [row["text"].replace(" ", "") for row in read_csv(TEST)[:7]]
    figures = kohate.mlm(
        [COMMENTS + COMMENTS[:3] + leaked], tmp_path, model=tiny("bert"), test=TEST, settings=QUICK
    )
    assert figures["data"]["corpus rows used"] == len(COMMENTS)
    assert figures["data"]["corpus rows kept out as held-out text"] == 7


def test_a_new_tokenizer_is_the_same_every_time():
    assert (
        learn_tokenizer(COMMENTS, 2500).backend.get_vocab()
        == learn_tokenizer(COMMENTS, 2500).backend.get_vocab()
    )
