"""What ../readers.lua times, in plain Python and NumPy, on the files that it left: readers.py FOLDER.

These check far less than dgl's readers do.
"""

import collections
import json
import re
import sys
import time
import timeit

import numpy
from safetensors.numpy import load_file, save_file

folder = sys.argv[1]
COLUMNS = "id form lemma upos xpos feats head deprel deps misc".split()


def tagged(path):
    return [tuple(zip(*(token.rsplit("|", 1) for token in line.split()))) for line in open(path)]


def trees(path):
    stack = [[]]
    for token in re.findall(r"[()]|[^\s()]+", open(path).read()):
        if token == "(":
            stack.append([])
        else:
            item = stack.pop() if token == ")" else token
            stack[-1].append(item)
    return stack[0]


def conllu(path):
    blocks = open(path).read().split("\n\n")
    return [[dict(zip(COLUMNS, line.split("\t"))) for line in b.splitlines() if line[0] != "#"] for b in blocks]


def glove(path):
    return [(word, numpy.array(rest, numpy.float32)) for word, *rest in map(str.split, open(path))]


def word2vec(path):
    header, data = open(path, "rb").read().split(b"\n", 1)
    (count, size), at, entries = map(int, header.split()), 0, []
    for _ in range(count):
        space = data.index(b" ", at)
        entries.append((data[at:space].strip().decode(), numpy.frombuffer(data, numpy.float32, size, space + 1)))
        at = space + 1 + 4 * size
    return entries


def svd(path):
    u, s, vt = numpy.linalg.svd(load_file(path)["/W"], full_matrices=False)
    rank = numpy.searchsorted(s.cumsum(), 0.4 * s.sum()) + 1
    save_file({"B": u[:, :rank] * s[:rank] ** 0.5, "C": vt[:rank] * s[:rank, None] ** 0.5}, path + ".peer")


matrix, small = load_file(folder + "/matrix")["/W"], load_file(folder + "/small")
tensor = {"tensor": numpy.tile(matrix, 2)}
ACTIONS = {
    "sentences": lambda path: [line.split() for line in open(path)],
    "tagged": tagged,
    "pairs": lambda path: [line.rstrip("\n").split("\t") for line in open(path)],
    "trees": trees,
    "conllu": conllu,
    "vocab": lambda path: {word: (int(i), int(count)) for i, count, word, _ in map(str.split, open(path))},
    "idx": lambda path: list(numpy.fromfile(path, numpy.uint8, offset=16).astype(numpy.float32).reshape(-1, 28, 28)),
    "json": lambda path: json.load(open(path)),
    "glove": glove,
    "word2vec": word2vec,
    "save dynet": lambda path: matrix.tofile(path + ".peer", " ", "%+.8e"),
    "load dynet": lambda path: numpy.loadtxt(path, numpy.float32),
    "save small": lambda path: save_file(small, path + ".peer"),
    "load small": load_file,
    "save tensor": lambda path: save_file(tensor, path + ".peer"),
    "load tensor": lambda path: load_file(path + ".peer"),
    "count sentences": lambda path: collections.Counter(open(path).read().split()).most_common(10000),
    "labels tagged": lambda path: dict.fromkeys(token.rsplit("|", 1)[1] for token in open(path).read().split()),
    "inspect matrix": lambda path: [(w.mean(), w.std(), w.min(), w.max()) for w in load_file(path).values()],
    "svd matrix": svd,
}

for name, action in ACTIONS.items():
    path = folder + "/" + name.split()[-1]
    best = min(timeit.repeat(lambda: action(path), timer=time.process_time, number=1, repeat=3))
    print(f"{name:18} {1000 * best:9.2f} ms")
