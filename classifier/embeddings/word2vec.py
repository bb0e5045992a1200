"""word2vec and fastText, on gensim."""

from pathlib import Path
from typing import Any

from gensim.models import FastText, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from tqdm import tqdm

from classifier.embeddings.outside import from_gensim
from classifier.embeddings.sample import Sentences
from classifier.embeddings.settings import EmbedSettings
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import progress_bar

# The default number of passes reads about this many words in all, which takes a core about a minute.
# More passes than that gave no better classifier.
WORD_BUDGET = 3_000_000
FEWEST_EPOCHS, MOST_EPOCHS = 3, 20
WINDOW, LEARNING_RATE = 10, 0.1


class _Ticker(CallbackAny2Vec):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_epoch_end(self, model: Word2Vec) -> None:
        self.bar.update()


def train_word2vec(sentences: Sentences, out: Path, settings: EmbedSettings, seed: int) -> dict[str, Any]:
    model = _untrained(settings, seed)
    model.build_vocab(sentences)
    if len(model.wv) < 2:
        raise KohateError(
            f"Fewer than two different words occur {model.min_count} times or more in the text. Give more."
        )
    epochs = settings.epochs or min(
        max(round(WORD_BUDGET / model.corpus_total_words), FEWEST_EPOCHS), MOST_EPOCHS
    )
    with progress_bar(label=settings.method, unit="epoch", total=epochs) as bar:
        model.train(sentences, total_examples=len(sentences), epochs=epochs, callbacks=[_Ticker(bar)])
    keyed = model.wv
    del model  # Its output layer is as large as the vectors, which are about to be copied.
    vectors = from_gensim(keyed)
    vectors.save(out)
    return {"words": len(vectors.words), "epochs": epochs}


def _untrained(settings: EmbedSettings, seed: int) -> Word2Vec:
    shared = {
        "vector_size": settings.width,
        "window": WINDOW,
        "alpha": LEARNING_RATE,
        "sg": int(settings.method != "cbow"),
        "workers": settings.workers,
        "seed": seed % 2**32,
    }
    if settings.method != "fasttext":
        return Word2Vec(min_count=3, **shared)
    # Even a word that occurs once teaches its n-grams, which are 3 to 6 jamo long.
    return FastText(min_count=1, min_n=3, max_n=6, bucket=settings.buckets, **shared)
