"""word2vec and fastText, both on the fastText library: without n-grams it is word2vec."""

import sys
import tempfile
from collections import Counter
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

import fasttext

from classifier.embeddings.sample import Sentences
from classifier.embeddings.settings import EmbedSettings
from classifier.embeddings.vectors import Vectors
from kohate_core.errors import KohateError

# The default number of passes reads about this many words in all, which takes a core about a minute.
# More passes than that gave no better classifier.
WORD_BUDGET = 3_000_000
FEWEST_EPOCHS, MOST_EPOCHS = 3, 20
WINDOW, LEARNING_RATE, SUBSAMPLING = 10, 0.1, 1e-3


def train_word2vec(sentences: Sentences, out: Path, settings: EmbedSettings) -> dict[str, Any]:
    """The library takes no seed. The order of `sentences` is all that differs from one seed to another."""
    # With n-grams, which are 3 to 6 jamo long, even a word that occurs once teaches something.
    min_count, shortest, longest = (1, 3, 6) if settings.method == "fasttext" else (3, 0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        corpus, counts = Path(scratch, "corpus.txt"), Counter[str]()
        with corpus.open("w", encoding="utf-8") as file:
            for words in sentences:
                counts.update(words)
                print(*words, file=file)
        if sum(count >= min_count for word, count in counts.items() if "\0" not in word) < 2:
            raise KohateError(
                f"Fewer than two different words occur {min_count} times or more in the text. Give more."
            )
        epochs = settings.epochs or min(max(round(WORD_BUDGET / counts.total()), FEWEST_EPOCHS), MOST_EPOCHS)
        model = _train(
            input=str(corpus),
            model="cbow" if settings.method == "cbow" else "skipgram",
            dim=settings.width,
            epoch=epochs,
            ws=WINDOW,
            lr=LEARNING_RATE,
            t=SUBSAMPLING,
            # Negative samples are nearly all of plain skip-gram's work, and five gave no better classifier.
            neg=2 if settings.method == "skipgram" else 5,
            minCount=min_count,
            minn=shortest,
            maxn=longest,
            bucket=settings.buckets,
            thread=settings.workers,
            # The library would otherwise learn the end of a line as a word. It leaves labels out.
            label=fasttext.EOS,
            verbose=2 if sys.stderr.isatty() else 0,
        )
    vocabulary, frequencies = model.get_words(include_freq=True)
    matrix = model.get_input_matrix()
    del model  # It holds the same matrix again, and an output layer.
    vectors = Vectors.from_matrix(vocabulary, frequencies, matrix, shortest, longest)
    vectors.save(out)
    return {"words": len(vectors.words), "epochs": epochs}


def _train(**options: Any) -> Any:
    """Train on another thread, because the library would keep the main one from hearing Ctrl-C."""
    model: Future[Any] = Future()

    def work() -> None:
        try:
            model.set_result(fasttext.train_unsupervised(**options))
        except Exception as error:
            model.set_exception(error)

    Thread(target=work, daemon=True).start()
    return model.result()
