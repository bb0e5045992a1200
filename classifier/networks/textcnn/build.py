"""An untrained TextCNN for a body of text."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import torch

from classifier.embeddings.elmo import Elmo
from classifier.embeddings.folder import ELMO_WEIGHTS
from classifier.embeddings.vectors import Vectors
from classifier.linear.hashed import inverse_frequencies
from classifier.networks.textcnn.embedders import ElmoEmbedder, Embedder, TableEmbedder
from classifier.networks.textcnn.network import TextCnn
from classifier.networks.textcnn.settings import TextCnnSettings
from classifier.text.words import commonest, split_words
from kohate_core.errors import KohateError

MOST_CHARACTERS = 4000
# Tokens seen once share the unknown token's vector, which is how that vector gets trained.
MIN_COUNT = 2


def build_textcnn(
    texts: Sequence[str], label_count: int, settings: TextCnnSettings, embedding: Path | None
) -> TextCnn:
    """`texts` are normalised, and give the vocabulary. `embedding` is an `embed` folder or a vector file."""
    if (settings.variant == "rand") != (embedding is None):
        raise KohateError(
            f"The '{settings.variant}' TextCNN needs an embedding. Give one, or set variant to 'rand'."
            if embedding is None
            else f"The 'rand' TextCNN would ignore {embedding}. Leave it out, or set variant to 'static'."
        )
    words = []
    if settings.variant != "static":
        words = commonest(chain.from_iterable(map(split_words, texts)), settings.trained_words, MIN_COUNT)
    characters = "".join(commonest(chain.from_iterable(map(str.lower, texts)), MOST_CHARACTERS, MIN_COUNT))
    pretrained = None if embedding is None else _pretrained(embedding, texts, settings.pretrained_words)
    network = TextCnn(settings, label_count, words, characters, pretrained)
    if network.ngrams:
        network.ngrams.idf.copy_(torch.from_numpy(inverse_frequencies(texts, settings.ngram_buckets)))
    return network


def _pretrained(embedding: Path, texts: Sequence[str], most: int) -> Embedder:
    if (embedding / ELMO_WEIGHTS).is_file():
        return ElmoEmbedder(Elmo.load(embedding))
    vectors = Vectors.load(embedding)
    kept = vectors.words[:most]
    if not vectors.subwords:
        # Without n-grams a word that is left out is lost, so those of the training text stay too.
        used = set(chain.from_iterable(map(split_words, texts)))
        if used.isdisjoint(vectors.words):
            raise KohateError(
                f"{embedding} has no word of the training text. Give vectors for the text's language, "
                "or train some with `kohate embed`."
            )
        kept += [word for word in vectors.words[most:] if word in used]
    return TableEmbedder.of(vectors, kept)
