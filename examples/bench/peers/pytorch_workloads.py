"""The workloads of ../README.md written for PyTorch and batched by hand, as its expert users would.

usage: pytorch_workloads.py DATA WORKLOAD train|infer BATCH COUNT EMBED HIDDEN [cpu|cuda] [THREADS]
"""
import re
import sys
import time
from collections import Counter, defaultdict

import torch
from torch import nn
from torch.nn.functional import cross_entropy

import pytorch_models
import pytorch_parts
from pytorch_parts import IGNORED, BiLstm, Embedding, initialise, new_vocab, on_device, padded, read_lines


class Rnnlm(nn.Module):
    def __init__(self, data, count, embed, hidden):
        super().__init__()
        vocab = new_vocab("</s>")
        text = [[0, *(vocab[w] for w in line.split()), 0] for line in read_lines(f"{data}/ptb/train.txt")]
        self.text = sorted(text[:count], key=len, reverse=True)
        self.embed = Embedding(len(vocab), embed)
        self.lstm = nn.LSTM(embed, hidden, batch_first=True)
        self.out = nn.Linear(hidden, len(vocab))

    def forward(self, first, last):
        rows = self.text[first:last]
        states = self.lstm(self.embed(padded([r[:-1] for r in rows])))[0]
        targets = padded([r[1:] for r in rows], IGNORED)
        loss = cross_entropy(self.out(states).flatten(0, 1), targets.flatten(), reduction="sum")
        return loss, sum(len(r) - 1 for r in rows)


class Tagger(nn.Module):
    with_chars = False

    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        lines = [[p.rsplit("|", 1) for p in line.split(" ")] for line in read_lines(f"{data}/wikiner/dev.txt")]
        frequency = Counter(w for line in lines for w, _ in line)
        words, tags = new_vocab("<unk>"), new_vocab()
        self.text = [[(words[w] if frequency[w] > 5 else 0, tags[t], [0, *w.encode(), 0]) for w, t in line] for line in lines]
        self.embed = nn.Embedding(len(words), embed)
        self.lstm = BiLstm(embed, hidden)
        self.out = nn.Sequential(nn.Linear(2 * hidden, 32, False), nn.Tanh(), nn.Linear(32, len(tags), False))
        if self.with_chars:
            self.chars = nn.Embedding(256, 20)
            self.char_lstm = BiLstm(20, embed // 2)

    def forward(self, first, last):
        rows = [self.text[i % len(self.text)] for i in range(first, last)]
        xs = self.embed(padded([[t[0] for t in row] for row in rows]).T)
        rare = self.with_chars and [(s, i, t[2]) for s, row in enumerate(rows) for i, t in enumerate(row) if not t[0]]
        if rare:
            sentences, positions, spellings = zip(*rare)
            ends = self.char_lstm(self.chars(padded(spellings).T), [len(s) for s in spellings], ends_only=True)
            xs = xs.index_put((on_device(positions), on_device(sentences)), ends)
        scores = self.out(self.lstm(xs, [len(row) for row in rows]))
        targets = [row[i][1] for i in range(len(xs)) for row in rows if i < len(row)]
        return cross_entropy(scores, on_device(targets), reduction="sum"), len(targets)


class CharTagger(Tagger):
    with_chars = True


class TreeLstm(nn.Module):
    """Runs all nodes of one height together."""

    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        vocab = new_vocab()

        def parse(tokens):
            label, token = int(next(tokens)), next(tokens)
            if token != "(":
                next(tokens)
                return label, vocab[token]
            left = parse(tokens)
            next(tokens)
            right = parse(tokens)
            next(tokens)
            return label, left, right

        self.trees = [parse(iter(re.findall(r"[()]|[^ ()]+", line)[1:])) for line in read_lines(f"{data}/sst/train.txt")]
        self.embed = Embedding(len(vocab), embed)
        self.leaf, self.branch = nn.Linear(embed, 3 * hidden), nn.Linear(2 * hidden, 3 * hidden)
        self.forget_left, self.forget_right = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden)
        self.out = nn.Linear(hidden, 5, False)

    def forward(self, first, last):
        levels = defaultdict(list)

        def place(tree):
            children = [place(child) for child in tree[1:]] if len(tree) == 3 else None
            height = 1 + max(children)[0] if children else 0
            levels[height].append((tree[0], children or tree[1]))
            return height, len(levels[height]) - 1

        for i in range(first, last):
            place(self.trees[i % len(self.trees)])
        starts = [0]
        for height in range(len(levels)):
            starts.append(starts[-1] + len(levels[height]))
        children = on_device([[starts[h] + i for h, i in node[1]] for k in range(1, len(levels)) for node in levels[k]])
        labels = on_device([node[0] for k in range(len(levels)) for node in levels[k]])

        i, o, u = self.leaf(self.embed(on_device([node[1] for node in levels[0]]))).chunk(3, 1)
        c = i.sigmoid() * u.tanh()
        states = torch.stack((o.sigmoid() * c.tanh(), c), 1)
        for k in range(1, len(levels)):
            pairs = children[starts[k] - starts[1] : starts[k + 1] - starts[1]]
            hs, cs = states.index_select(0, pairs.flatten()).unflatten(0, (-1, 2)).unbind(2)
            (hl, hr), (cl, cr) = hs.unbind(1), cs.unbind(1)
            i, o, u = self.branch(hs.flatten(1)).chunk(3, 1)
            c = i.sigmoid() * u.tanh() + self.forget_left(hl).sigmoid() * cl + self.forget_right(hr).sigmoid() * cr
            states = torch.cat((states, torch.stack((o.sigmoid() * c.tanh(), c), 1)))
        return cross_entropy(self.out(states[:, 0]), labels, reduction="sum"), len(labels)


class Decode(nn.Module):
    def __init__(self, _data, _count, embed, hidden):
        super().__init__()
        self.embed, self.cell, self.out = nn.Embedding(64, embed), nn.LSTMCell(embed, hidden), nn.Linear(hidden, 64)

    def forward(self, first, last):
        symbols, state = [s % 64 for s in range(first, last)], None
        for _ in range(50):
            x = self.embed(on_device(symbols)) if len(symbols) > 1 else self.embed.weight[symbols[0], None]
            state = self.cell(x, state)
            scores = self.out(state[0])
            symbols = scores.argmax(1).tolist()
        return cross_entropy(scores, on_device(symbols), reduction="sum"), len(symbols)


WORKLOADS = {"rnnlm": Rnnlm, "tagger": Tagger, "tagger_char": CharTagger, "treelstm": TreeLstm, "decode": Decode}
WORKLOADS.update(pytorch_models.WORKLOADS)


def measure(data, workload, mode, batch, count, embed, hidden, device="cpu"):
    """Returns items per second and the mean loss per prediction."""
    pytorch_parts.DEVICE = device
    model = initialise(WORKLOADS[workload](data, count, embed, hidden)).to(device)
    sparse = [m.weight for m in model.modules() if getattr(m, "sparse", False)]
    dense = [p for p in model.parameters() if p.requires_grad and all(p is not s for s in sparse)]
    optimizers = [torch.optim.Adam(dense, fused=True)] + ([torch.optim.SparseAdam(sparse)] if sparse else [])

    def step(first):
        with torch.inference_mode(mode == "infer"):
            loss, predictions = model(first, min(first + batch, count))
        if mode == "train":
            loss.backward()
            nn.utils.clip_grad_norm_(dense, 5.0, foreach=True)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
        return loss.item(), predictions

    step(0)
    start = time.perf_counter()
    losses, predictions = zip(*map(step, range(0, count, batch)))
    return count / (time.perf_counter() - start), sum(losses) / sum(predictions)


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[9]) if len(sys.argv) > 9 else 1)
    pytorch_parts.keep_freed_memory()
    torch.set_flush_denormal(True)
    print("%g %g" % measure(*sys.argv[1:4], *map(int, sys.argv[4:8]), *sys.argv[8:9]))
