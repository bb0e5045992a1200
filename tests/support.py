"""Tiny models and corpora, made in memory, and ways to run the command line."""

import csv
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from augment.mlm.scratch import learn_tokenizer
from kohate_core.storage.bundle import bundled

ROOT = Path(__file__).parent.parent
LABELLED, TEST, UNLABELED = (
    bundled(f"sample/{name}") for name in ("labelled.csv", "test.csv", "unlabeled.txt")
)
COMMENTS = UNLABELED.read_text(encoding="utf-8").splitlines()
CASE_WORDS = (
    "배송이 너무 느려요 어처구니없는 판정이었다 축구 저 멍청이 또 왔네 친구 이주민을 차별하면 안 된다 꼭 헐"
)
CASE_WORDS += " 오늘도 비가 온다 끝표시 한글 댓글 Good good BTS OK"
CASE_WORDS += " 여기 라고 적혀 있네 a b ## ! ? . 못 사과 오늘 경기 최고"
FAMILIES = ("electra", "bert", "xlm-roberta", "modernbert")

# Small and quick, for tests of what training does and not of how well.
QUICK = {
    "train.start_from": "none",
    "embed.buckets": 2000,
    "embed.width": 16,
    "embed.epochs": 2,
    "textcnn.ngram_buckets": 4096,
    "textcnn.filters": 8,
    "textcnn.syllable_filters": 8,
    "textcnn.fit.max_steps": 12,
    "textcnn.fit.batch_size": 16,
    "textcnn.fit.evaluations": 2,
    "plm.fit.max_steps": 6,
    "plm.fit.batch_size": 8,
    "plm.fit.evaluations": 2,
    "mlm.fit.max_steps": 6,
    "mlm.fit.batch_size": 16,
    "mlm.fit.evaluations": 2,
    "augment.views": 2,
    "fit.precision": "fp32",
    "mlm.scratch.width": 32,
    "mlm.scratch.layers": 2,
    "mlm.scratch.vocabulary": 3000,
}


@cache
def _tokenizer(kind):
    corpus = [*COMMENTS, *[CASE_WORDS] * 5]
    if kind == "wordpiece":
        return learn_tokenizer(corpus, 4000).pretrained
    if kind == "uncased":
        lowered = list(map(normalizers.BertNormalizer(lowercase=True).normalize_str, corpus))
        vocabulary = learn_tokenizer(lowered, 900).pretrained.get_vocab()
        return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=True)
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if kind == "sentencepiece":
        learner = Tokenizer(models.Unigram())
        learner.pre_tokenizer = pre_tokenizers.Metaspace()
        learner.train_from_iterator(
            corpus,
            trainers.UnigramTrainer(
                vocab_size=1500, special_tokens=specials, unk_token="<unk>", show_progress=False
            ),
        )
        # The trainer orders ties by hash, which would give each run another random model.
        pieces = list(map(tuple, json.loads(learner.to_str())["model"]["vocab"]))
        return transformers.XLMRobertaTokenizer(
            vocab=pieces[: len(specials)] + sorted(pieces[len(specials) :])
        )
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    learner.train_from_iterator(
        corpus,
        trainers.BpeTrainer(
            vocab_size=1500, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
        ),
    )
    merges = list(map(tuple, json.loads(learner.to_str())["model"]["merges"]))
    return transformers.RobertaTokenizer(vocab=learner.get_vocab(), merges=merges)


_EXTRAS = {
    "electra": {"embedding_size": 16},
    "modernbert": {"local_attention": 4},
    "distilbert": {"hidden_dim": 48},
    "deberta-v2": {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
}
_TOKENIZER_OF = {"xlm-roberta": "sentencepiece", "roberta": "bpe", "uncased": "uncased"}


def tiny_model(folder, family, *, layers=4, offers=None, spare_rows=0):
    """Save a random masked LM. With `offers`, token → logit, it ranks those first whatever the text."""
    tokenizer = _tokenizer(_TOKENIZER_OF.get(family, "wordpiece"))
    kind = {"uncased": "bert", "discriminator": "electra"}.get(family, family)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer) + spare_rows,
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=48,
        max_position_embeddings=66,
        pad_token_id=tokenizer.pad_token_id,
        initializer_range=0.2,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        **_EXTRAS.get(kind, {}),
    )
    torch.manual_seed(0)
    auto = (
        transformers.AutoModelForPreTraining
        if family == "discriminator"
        else transformers.AutoModelForMaskedLM
    )
    model = auto.from_config(config)
    if offers is not None:
        assert tokenizer.unk_token_id not in tokenizer.convert_tokens_to_ids(
            [t for t in offers if t != "[UNK]"]
        )
        with torch.no_grad():
            model.generator_predictions.LayerNorm.weight.zero_()
            model.generator_lm_head.bias.fill_(-30)
            for token, logit in offers.items():
                model.generator_lm_head.bias[tokenizer.convert_tokens_to_ids(token)] = logit
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def write_csv(path, rows, header=("text", "label")):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def set_flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def environment(**extra):
    # DeepSpeed looks for ninja on PATH, and the virtual environment need not be active.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"} | extra


def command(*arguments):
    return [sys.executable, "-m", "kohate", *map(str, arguments)]


def kohate_process(*arguments, stdin=None, **extra):
    return subprocess.run(
        command(*arguments), input=stdin, capture_output=True, env=environment(**extra), timeout=300
    )
