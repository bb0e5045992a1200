import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from sklearn.feature_extraction.text import TfidfVectorizer
from torch.nn import functional

from classifier.embeddings.elmo import Elmo, ElmoShape
from classifier.embeddings.subwords import Subwords
from classifier.embeddings.vectors import Vectors
from classifier.linear.bag import GAIN, NgramBag
from classifier.linear.hashed import inverse_frequencies
from classifier.networks.textcnn.build import build_textcnn
from classifier.networks.textcnn.embedders import SyllableReader
from classifier.networks.textcnn.network import MaxNormLinear, TextCnn
from classifier.networks.textcnn.settings import TextCnnSettings
from kohate_core.errors import KohateError
from kohate_core.hangul import to_jamo

CLEAN = ["오늘 경기 좋아요", "정말 좋아요 최고", "오늘 노래 최고", "경기 정말 멋지다"]
BAD = ["이 멍청아 꺼져", "정말 쓰레기 멍청아", "오늘 경기 쓰레기", "꺼져 이 노래"]
TEXTS, TARGETS = CLEAN + BAD, torch.tensor([0] * 4 + [1] * 4)
AWKWARD = ["좋아요", "", " ", "ㅋ", "멍쳥아 🫠 𠮷 OK?!", "오늘 경기 " * 50]
SMALL = TextCnnSettings(filters=6, syllable_filters=6, syllable_width=8, ngram_buckets=512, random_width=8)
KIM = SMALL.updated({"variant": "rand", "widths": (3, 4, 5), "mean_path": False, "syllable_widths": ()})
KIM = KIM.updated({"ngram_buckets": 0, "token_dropout": 0, "dropout": 0.5})
CASES = {
    "default": (SMALL, "fasttext"),
    "non-static": (SMALL.updated({"variant": "non-static", "pooling": "max-mean"}), "word2vec"),
    "multichannel": (SMALL.updated({"variant": "multichannel", "pooling": "local"}), "fasttext"),
    "elmo": (SMALL, "elmo"),
    "kim": (KIM, None),
}


@pytest.fixture(scope="module")
def embeddings(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("embeddings"), np.random.default_rng(0)
    words = sorted(set(" ".join(TEXTS).split()))
    table, ngram_table = (random.standard_normal((rows, 8), dtype=np.float32) for rows in (len(words), 300))
    Vectors(words, table, table.mean(0), Subwords(3, 6, 300, jamo=True), ngram_table).save(root / "fasttext")
    for name in ("word2vec", "elmo"):
        Vectors(words, table, table.mean(0)).save(root / name)
    torch.manual_seed(0)
    Elmo(ElmoShape("".join(sorted(set(to_jamo("".join(words))))), 4, 2)).save(root / "elmo")
    return root


def build(case, embeddings):
    """With every weight disturbed, so that paths which start at zero count too."""
    settings, embedding = CASES[case]
    torch.manual_seed(0)
    network = build_textcnn(TEXTS * 2, 2, settings, embedding and embeddings / embedding)
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return network.eval()


@pytest.fixture(params=CASES)
def network(request, embeddings):
    return build(request.param, embeddings)


@torch.no_grad()
def score(network, texts):
    return network(network.collate(texts))


def test_scores_do_not_depend_on_batch_neighbours(network):
    alone = torch.cat([score(network, [text]) for text in AWKWARD])
    torch.testing.assert_close(score(network, AWKWARD), alone)


def test_every_split_pass_equals_the_whole_one(network):
    inputs = network.collate(AWKWARD)
    torch.testing.assert_close(network.run_from(network.run_to(inputs, 0), 0), network(inputs))
    pooled = network.output(network.features(inputs))
    torch.testing.assert_close(
        (pooled + network.ngrams(inputs)) / 2 if network.ngrams else pooled, network(inputs)
    )


def test_it_learns_and_leaves_the_pretrained_tables_alone(network):
    before = copy.deepcopy(dict(network.named_buffers()))
    optimizer, inputs = torch.optim.Adam(network.train().parameters(), 0.03), network.collate(TEXTS)
    for _ in range(30):
        optimizer.zero_grad()
        functional.cross_entropy(network(inputs), TARGETS).backward()
        optimizer.step()
    assert score(network.eval(), TEXTS).argmax(1).tolist() == TARGETS.tolist()
    torch.testing.assert_close(dict(network.named_buffers()), before, rtol=0, atol=0)


@pytest.mark.parametrize("cast", [False, True])
@pytest.mark.parametrize("texts", [AWKWARD, [""]])
def test_in_bf16_every_parameter_gets_a_dense_finite_gradient(network, cast, texts):
    exact = score(network, texts)
    network.to(torch.bfloat16 if cast else torch.float32)
    with torch.autocast("cpu", torch.bfloat16, enabled=not cast):
        torch.testing.assert_close(score(network, texts).float(), exact, atol=0.05, rtol=0.05)
        loss = network.train()(network.collate(texts)).float().square().sum()
    loss.backward()
    for name, weight in network.named_parameters():
        assert not weight.requires_grad or (not weight.grad.is_sparse and weight.grad.isfinite().all()), name


def test_description_and_state_dict_restore_it(network, tmp_path):
    network.save_description(tmp_path)
    save_file(network.state_dict(), tmp_path / "weights")
    restored = TextCnn.from_description(tmp_path).eval()
    restored.load_state_dict(load_file(tmp_path / "weights"))
    assert torch.equal(score(restored, AWKWARD), score(network, AWKWARD))


@pytest.mark.parametrize("kind", ["fasttext", "word2vec"])
def test_known_and_misspelt_words_are_read_as_the_embedding_gives_them(embeddings, kind):
    network = build_textcnn(TEXTS, 2, SMALL, embeddings / kind).eval()
    words = ["멍청아", "멍쳥아", "경기", "zzz"]
    read = network.run_to(network.collate([" ".join(words)]), 0)[0].states[0]
    expected = torch.from_numpy(Vectors.load(embeddings / kind).standardised(words))
    torch.testing.assert_close(functional.normalize(read), expected, atol=2e-3, rtol=0)
    assert bool(read[1].any()) == (kind == "fasttext")


def test_a_long_unseen_word_does_not_overflow_half_precision(tmp_path):
    large = np.full((10, 4), 100, dtype=np.float32)
    Vectors(["a"], large[:1], 0 * large[0], Subwords(3, 6, 10, jamo=True), large).save(tmp_path)
    assert score(build_textcnn(TEXTS, 2, SMALL, tmp_path).eval(), ["ㅋ" * 300]).isfinite().all()


def test_without_ngrams_the_training_words_outlast_the_vocabulary_cap(embeddings):
    settings = SMALL.updated({"pretrained_words": 1})
    network = build_textcnn(["최고"], 2, settings, embeddings / "word2vec").eval()
    read = network.run_to(network.collate(["경기 최고 노래"]), 0)[0].states[0]
    assert read.any(1).tolist() == [True, True, False]


def test_multichannel_tunes_one_channel_and_keeps_the_other(embeddings):
    static, multi = build("default", embeddings), build("multichannel", embeddings)
    frozen = static.run_to(static.collate(TEXTS), 0)[0].states
    kept, tuned = multi.run_to(multi.collate(TEXTS), 0)[0].states.chunk(2, dim=-1)
    assert torch.equal(kept, frozen)
    assert not torch.allclose(tuned, frozen)


def test_max_norm_shortens_only_the_rows_that_are_too_long():
    layer = MaxNormLinear(2, 2, max_norm=3)
    layer.load_state_dict({"weight": torch.tensor([[6.0, 8.0], [1.0, 2.0]]), "bias": torch.zeros(2)})
    torch.testing.assert_close(layer(torch.eye(2)).T, torch.tensor([[1.8, 2.4], [1.0, 2.0]]))


def test_in_training_each_row_takes_one_path(embeddings):
    settings = SMALL.updated({"dropout": 0, "token_dropout": 0})
    network = build_textcnn(TEXTS, 2, settings, embeddings / "fasttext").train()
    inputs = network.collate(TEXTS * 10)
    logits = network(inputs)
    by_filters = (logits == network.output(network.features(inputs))).all(1)
    assert torch.equal((logits == network.ngrams(inputs)).all(1), ~by_filters)
    assert 0 < by_filters.sum() < len(logits)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("멍청아ㅋ a", max_size=8), min_size=1, max_size=4))
def test_the_ngram_path_weighs_as_scikit_learn_does(texts):
    def ngrams(text):
        spellings = [(f" {text} ", range(1, 4)), (to_jamo(f" {text} "), range(2, 6))]
        return [s[at : at + n] for s, sizes in spellings for n in sizes for at in range(len(s) - n + 1)]

    expected = TfidfVectorizer(analyzer=ngrams, binary=True).fit_transform(texts).sum(axis=1)
    bag = NgramBag(2**19, 1)
    bag.idf.copy_(torch.from_numpy(inverse_frequencies(texts, bag.buckets)))
    torch.nn.init.constant_(bag.weight, 1 / GAIN)
    np.testing.assert_allclose(bag(bag.collate(texts)).detach(), expected, rtol=1e-4)


def test_unseen_syllables_are_read_by_their_jamo():
    reader = SyllableReader("", 8)
    ga, go, na, no = reader(reader.collate(["가고나노"]))[0]
    assert not torch.allclose(ga, go) and not torch.allclose(ga, na)
    torch.testing.assert_close(ga - go, na - no)


@pytest.mark.parametrize(
    ("variant", "embedding", "texts", "message"),
    [
        ("static", None, TEXTS, "needs an embedding"),
        ("rand", "fasttext", TEXTS, "would ignore"),
        ("static", "word2vec", ["plain english"], "no word of the training text"),
    ],
)
def test_an_embedding_that_does_not_fit_is_refused(embeddings, variant, embedding, texts, message):
    with pytest.raises(KohateError, match=message):
        build_textcnn(texts, 2, SMALL.updated({"variant": variant}), embedding and embeddings / embedding)


def test_building_and_predicting_need_no_fasttext(embeddings):
    program = (
        "import sys, pathlib; sys.modules['fasttext'] = None\n"
        "from classifier.networks.textcnn.build import TextCnnSettings, build_textcnn\n"
        "network = build_textcnn(['a'], 2, TextCnnSettings(), pathlib.Path(sys.argv[1]))\n"
        "network(network.collate(['unseen']))"
    )
    subprocess.run([sys.executable, "-c", program, embeddings / "fasttext"], check=True)


@pytest.mark.parametrize("case", ["multichannel", "elmo"])
def test_the_onnx_export_takes_batches_of_other_shapes(embeddings, case, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    network = build(case, embeddings)
    example = network.collate([*TEXTS, "처음 보는 낱말"])
    shapes = {
        name: dict.fromkeys(range(value.ndim), torch.export.Dim.AUTO) for name, value in example.items()
    }
    torch.onnx.export(
        network,
        (),
        tmp_path / "model.onnx",
        kwargs={"inputs": example},
        dynamic_shapes={"inputs": shapes},
        input_names=list(example),
        dynamo=True,
    )
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for texts in (AWKWARD, [""], ["경기"]):
        (logits,) = session.run(None, {name: value.numpy() for name, value in network.collate(texts).items()})
        np.testing.assert_allclose(logits, score(network, texts), atol=2e-3)
