"""How many NSMC reviews each normalisation turns into swearing that their source does not spell.

python scripts/benchmarks/invented_swearing.py REVIEWS [--rows 100000] [--show]

REVIEWS holds one review a line, plain or gzipped. The count includes disguises that were rightly undone,
so read the rows, with --show, to tell those from mistakes.
"""

import argparse
import gzip
import random
import re
from pathlib import Path

from classifier.text.normalise import NORMALISERS

SWEARING = re.compile(
    "[시씨][발팔]|씨바|[병븅빙등]신|새끼|색[기끼]|개[새색년놈차돼]|개소리|지랄|존나|졸라|좆|씹|염병|미친[놈년]"
    "|[애에니]미|닥쳐|꺼져|놈|ㅅㅂ|ㅆㅂ|ㅂㅅ|ㅈㄹ|ㅈㄴ|ㅅㄲ"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reviews", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    content = arguments.reviews.read_bytes()
    lines = (gzip.decompress(content) if arguments.reviews.suffix == ".gz" else content).decode().split("\n")
    reviews = random.Random(arguments.seed).sample(lines, min(arguments.rows, len(lines)))
    for name, normalise in NORMALISERS.items():
        count = 0
        for review in reviews:
            plain = normalise(review)
            if made := sorted({word for word in SWEARING.findall(plain) if word not in review}):
                count += 1
                if arguments.show:
                    print(f"  {' '.join(made)}: {review}")
        print(f"{name}: {count} of {len(reviews):,} reviews")


if __name__ == "__main__":
    main()
