"""Steps on tensors of strings."""

import numpy as np
from graph import FLOATS, INTS, WORDS
from operators import RANKS, code, step

TEXT = ["object"]


@step(3)
def text(g):
    x = g.pick(TEXT, range(4))
    normalizing = {
        "case_change_action": g.choice(["LOWER", "UPPER", "NONE"]),
        "is_case_sensitive": g.flag(),
        "stopwords": g.maybe(["the", "A"]),
        "locale": None,
    }
    g.choice([
        lambda: g.add("StringConcat", x, g.beside(x)),
        lambda: g.add("StringSplit", x, delimiter=g.choice([None, " ", ",", "a "]), maxsplit=g.maybe(1), outputs=2),
        lambda: g.add("RegexFullMatch", x, pattern=g.choice([r"\w+", "[aA].*", r"\d*", "(?i)the.*", ".?"])),
        lambda: g.add("StringNormalizer", g.pick(TEXT, [1]), **normalizing),
        lambda: g.add("Equal", x, g.beside(x)),
        lambda: g.add("Where", g.beside(x, "bool"), x, g.beside(x)),
        lambda: g.add("Cast", g.pick(INTS), to=code("object")),
        lambda: g.add("Cast", g.new([g.size()], g.choice(FLOATS)), to=code("object")),
    ])()  # fmt: skip


@step()
def rearranged_text(g):
    x = g.pick(TEXT, RANKS)
    axis = g.axis(x.rank)
    g.choice([
        lambda: g.add("Transpose", x, perm=g.rng.permutation(x.rank).tolist()),
        lambda: g.add("Concat", x, x, axis=axis),
        lambda: g.add("Gather", x, indices=g.ints(-1, 0, 3), axis=axis),
        lambda: g.add("Slice", x, starts=[-1], ends=[-9], axes=[axis], steps=[-2]),
        lambda: g.add("Expand", x, shape=list(g.beside(x).shape)),
    ])()  # fmt: skip


@step()
def n_grams(g):
    x, longest = g.pick(TEXT, [1, 2]), g.int(1, 2)
    pairs = {tuple(g.rng.choice(WORDS, 2).tolist()) for _ in range(6)}
    pool = WORDS[1:5] + [word for pair in sorted(pairs) for word in pair]
    columns = g.rng.permutation(4 + len(pairs))
    lengths = {"min_gram_length": g.int(1, longest), "max_gram_length": longest, "max_skip_count": g.int(0, 2)}
    grams = {"pool_strings": pool, "ngram_counts": [0, 4], "ngram_indexes": np.array(columns)}
    g.add("TfIdfVectorizer", x, mode=g.choice(["TF", "IDF", "TFIDF"]), **lengths, **grams)
