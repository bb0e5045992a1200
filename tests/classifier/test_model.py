"""What holds for every kind of classifier, from training to a loaded folder."""

import json
import shutil
import unicodedata

import numpy as np
import pytest
import torch

import kohate
from classifier.metrics import macro_f1
from kohate import Classifier, KohateError
from tests.support import COMMENTS, FAMILIES, LABELLED, QUICK, UNLABELED, read_csv, tiny_model, write_csv

KINDS = ("linear", "teacher", "textcnn", *FAMILIES)
LONGER = QUICK | {
    "textcnn.fit.max_steps": 60,
    "plm.fit.max_steps": 90,
    "plm.fit.learning_rate": 3e-3,
    "plm.head_rate": 1,
}
LONGER |= {"textcnn.fit.learning_rate": 0.02, "train.hardening": False, "plm.fit.batch_size": 16}
# A random encoder has nothing worth keeping, so all of it trains.
LONGER |= {"plm.frozen_share": 0, "plm.mask_rate": 0, "plm.probe": False, "plm.dropout": 0}


def marked(texts, multi_label=False):
    """An easy task: each label has a word of its own."""
    words = {"bad": "멍청이", "fruit": "사과", "clean": "친구"}
    choices = [("bad",), ("clean",), ("bad", "fruit"), ("fruit",)] if multi_label else [("bad",), ("clean",)]
    labels = [choices[number % len(choices)] for number in range(len(texts))]
    return [
        (" ".join([text.split()[0], *map(words.get, row), text.split()[-1]]), ",".join(row))
        for text, row in zip(texts, labels, strict=True)
    ]


def learnt_score(tmp_path, choice, method, multi_label, **changes):
    """The macro-F1 of a network with no teacher beside it and no n-gram path, which would solve this."""
    train = write_csv(tmp_path / "train.csv", marked(COMMENTS[:120], multi_label))
    pool = [text for text, _ in marked(COMMENTS[120:400], multi_label)]
    settings = LONGER | {"train.blend": 0, "textcnn.ngram_buckets": 0} | changes
    kohate.train(train, tmp_path / "model", unlabeled=[pool], method=method, settings=settings, **choice)
    model = Classifier.load(tmp_path / "model")
    texts, labels = zip(*marked(COMMENTS[400:], multi_label), strict=True)
    truth = np.array([[name in row.split(",") for name in model.space.names] for row in labels])
    assert model.space.multi_label == multi_label
    assert ("guessed/bad" in model.record["history"][-1]) == (method == "mixtext")
    return macro_f1(truth, model.space.decide(model.probabilities(texts)))


@pytest.mark.parametrize("kind", ["textcnn", "bert"])
def test_a_network_that_takes_no_steps_does_not_pass_for_learning(tmp_path, tiny, kind):
    choice = {"classifier": kind} if kind == "textcnn" else {"model": tiny(kind)}
    still = {"textcnn.fit.learning_rate": 1e-12, "plm.fit.learning_rate": 1e-12}
    assert learnt_score(tmp_path, choice, "mixtext", False, **still) < 0.75


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("method", ["supervised", "tmix", "mixtext"])
@pytest.mark.parametrize("kind", ["textcnn", *FAMILIES])
def test_every_method_learns_with_every_network(tmp_path, tiny, kind, method, multi_label):
    choice = {"classifier": kind} if kind == "textcnn" else {"model": tiny(kind)}
    assert learnt_score(tmp_path, choice, method, multi_label) > 0.75


@pytest.mark.parametrize("head", ["mean", "first", "two-layer", "cnn", "max"])
def test_every_head_survives_saving(tmp_path, tiny, head):
    train, validation = (
        write_csv(tmp_path / f"{a}.csv", marked(COMMENTS[a:b])) for a, b in ((0, 90), (90, 150))
    )
    settings = QUICK | {"plm.head": head, "plm.frozen_share": 0.5, "train.blend": 0}
    kohate.train(
        train, tmp_path / "model", validation=validation, model=tiny("bert"), method="tmix", settings=settings
    )
    model, rows = Classifier.load(tmp_path / "model"), marked(COMMENTS[90:150])
    truth = torch.tensor([model.space.names.index(label) for _, label in rows])
    loss = torch.nn.functional.cross_entropy(
        torch.from_numpy(model.scorer.logits([model.normalise(text) for text, _ in rows])), truth
    )
    assert loss.item() == pytest.approx(model.record["history"][-1]["validation_loss"], abs=0.02)


@pytest.mark.parametrize("method", ["skipgram", "cbow", "elmo"])
def test_every_embedding_trains_with_mixtext(tmp_path, method):
    settings = QUICK | {"embed.method": method, "embed.max_texts": 100, "mixtext.layers": [0, 1]}
    kohate.train(LABELLED, tmp_path, unlabeled=UNLABELED, classifier="textcnn", settings=settings)
    first, second = Classifier.load(tmp_path).probabilities(["오늘 경기 최고", "닥쳐라"])
    assert first.sum() == pytest.approx(1) and first[0] != second[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_score_does_not_depend_on_its_batch(trained, kind):
    model, short = Classifier.load(trained(kind)), ["좋아요", "헐", ""]
    beside = model.probabilities([*short, "오늘 경기 " * 50, *COMMENTS[:20]])[:3]
    np.testing.assert_allclose(beside, [model.probabilities(text)[0] for text in short], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_nfc_and_nfd_get_the_same_score(trained, kind):
    model, text = Classifier.load(trained(kind)), "댓글 웃기네 ㅋㅋㅠㅠ"
    assert model.predict(text) == model.predict(unicodedata.normalize("NFD", text))
    assert model.predict([]) == []


def test_a_mix_layer_past_the_depth_is_refused(tmp_path, tiny):
    for start in (kohate.train, kohate.run):
        with pytest.raises(KohateError, match="layer 9, but the model has 4 layers"):
            start(
                LABELLED, tmp_path, unlabeled=UNLABELED, model=tiny("bert"), settings={"mixtext.layers": [9]}
            )
    assert not any(tmp_path.glob("[!.]*"))


@pytest.mark.parametrize(("layers", "expected"), [(12, (7, 9, 12)), (4, (2, 3, 4)), (1, (1,))])
def test_default_mix_layers_follow_the_depth(tmp_path, layers, expected):
    from classifier.networks.plm.network import Plm
    from classifier.networks.plm.settings import PlmSettings

    assert (
        Plm.from_pretrained(
            tiny_model(tmp_path, "bert", layers=layers), 2, PlmSettings()
        ).default_mix_layers()
        == expected
    )


def test_a_model_does_not_need_its_base_model(tmp_path):
    base = tiny_model(tmp_path / "base", "electra")
    kohate.train(LABELLED, tmp_path / "model", model=base, settings=QUICK)
    before = Classifier.load(tmp_path / "model").predict(COMMENTS[:9])
    shutil.rmtree(base)
    tiny_model(base, "xlm-roberta")
    assert Classifier.load((tmp_path / "model").rename(tmp_path / "moved")).predict(COMMENTS[:9]) == before
    assert {file.suffix for file in (tmp_path / "moved").rglob("*.*")} <= {
        ".json",
        ".safetensors",
        ".toml",
        ".txt",
        "",
    }


@pytest.mark.parametrize("kind", ["linear", "textcnn", "bert"])
def test_a_rare_class_does_not_collapse(tmp_path, tiny, kind):
    rows = marked(COMMENTS[:400])
    train = write_csv(tmp_path / "train.csv", rows[1::2] + rows[:20:2])
    choice = {"model": tiny(kind)} if kind == "bert" else {"classifier": kind}
    kohate.train(train, tmp_path / "model", settings=LONGER | {"plm.fit.max_steps": 60}, **choice)
    predictions = Classifier.load(tmp_path / "model").predict([text for text, _ in marked(COMMENTS[400:])])
    assert np.mean([each.label == "bad" for each in predictions[::2]]) > 0.25
    assert np.mean([each.label == "clean" for each in predictions[1::2]]) > 0.8


def test_lone_and_unknown_labels_are_named(tmp_path, trained, cli):
    odd = write_csv(
        tmp_path / "odd.csv", [*(row.values() for row in read_csv(LABELLED)), ("광고입니다", "spam")]
    )
    code, _, error = cli("train", "--train", odd, "--classifier", "linear", "--out", tmp_path / "model")
    assert code == 0 and "'spam' has too few rows to learn from: 1" in error
    code, _, error = cli("evaluate", trained("linear"), odd, "--out", tmp_path / "report")
    assert code == 2 and "'spam'" in error


def test_a_long_post_is_as_abusive_as_its_worst_sentence(trained):
    model, insult = Classifier.load(trained("linear")), "이 멍청한 놈아 닥치고 꺼져라"
    filler = "오늘 경기 정말 재밌게 잘 봤습니다. " * 5
    alone, post, harmless = model.predict([insult, filler + insult, filler])
    assert post.scores["bad"] >= alone.scores["bad"] and (post.label, harmless.label) == ("bad", "clean")


@pytest.mark.parametrize("kind", ["linear", "textcnn", "bert"])
def test_newer_and_damaged_folders_are_refused(tmp_path, trained, kind):
    folder = shutil.copytree(trained(kind), tmp_path / "model")
    (folder / "weights.safetensors").write_bytes((folder / "weights.safetensors").read_bytes()[:-50])
    with pytest.raises(KohateError, match="is damaged"):
        Classifier.load(folder)
    (folder / "kohate.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(KohateError, match=r"model format 99.*Upgrade"):
        Classifier.load(folder)


def test_loading_runs_no_code_from_the_folder(tmp_path, trained):
    folder, marker = shutil.copytree(trained("bert"), tmp_path / "model"), tmp_path / "ran"
    (folder / "encoder/custom.py").write_text(f"open({str(marker)!r}, 'w').close()")
    for name in ("config.json", "tokenizer_config.json"):
        file = folder / "encoder" / name
        classes = {
            "AutoConfig": "custom.C",
            "AutoModel": "custom.M",
            "AutoTokenizer": ["custom.T", "custom.T"],
        }
        file.write_text(json.dumps(json.loads(file.read_text()) | {"auto_map": classes}))
    assert Classifier.load(folder).predict("좋아요") == Classifier.load(trained("bert")).predict("좋아요")
    assert not marker.exists()


@pytest.mark.parametrize("layer", [0, 1])
def test_reading_a_batch_in_groups_changes_no_score(trained, layer):
    from classifier.networks.textcnn.by_length import ByLength

    network = Classifier.load(trained("textcnn")).scorer.network.network
    grouped, texts = ByLength(network), [*COMMENTS[:20], ""]
    found = grouped.run_from(grouped.run_to(grouped.collate(texts), layer), layer)
    torch.testing.assert_close(found, network(network.collate(texts)))
