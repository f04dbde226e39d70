"""The whole models of ../README.md, batched by hand. pytorch_workloads.py runs them.

Text becomes ids before the clock starts. Padding is left out wherever that is faster, a word that a batch repeats is
spelled once, and whatever need not be in a loop over time is outside it.
"""
import random
import re
from collections import Counter

import torch
from torch import nn
from torch.nn.functional import cross_entropy, gelu, linear, max_pool2d, scaled_dot_product_attention

from pytorch_parts import BiLstm, Embedding, new_vocab, on_device, padded, read_lines


def batch_of(items, first, last):
    return [items[i % len(items)] for i in range(first, last)]


def mlp(inputs, hidden, outputs):
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def is_real(lengths):
    """[row, time] on the host: false for padding."""
    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def places(real):
    """For each place of a padded matrix, its place among the real ones. Padding repeats an earlier one."""
    return on_device((real.flatten().cumsum(0) - 1).view(real.shape))


def time_first(rows):
    return on_device([row[i] for i in range(max(map(len, rows))) for row in rows if i < len(row)])


def read_reviews(data):
    vocab = new_vocab()
    lines = read_lines(f"{data}/sst/train.txt")
    return [([vocab[w] for w in re.findall(r" ([^ ()]+)\)", line)], int(line[1])) for line in lines], len(vocab)


class Gru(nn.Module):
    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        self.reviews, words = read_reviews(data)
        self.embed, self.gru, self.out = Embedding(words, embed), nn.GRU(embed, hidden, 2), nn.Linear(hidden, 5)

    def forward(self, first, last):
        rows, labels = zip(*sorted(batch_of(self.reviews, first, last), key=lambda review: -len(review[0])))
        packed = nn.utils.rnn.PackedSequence(self.embed(time_first(rows)), is_real([len(row) for row in rows]).sum(0))
        return cross_entropy(self.out(self.gru(packed)[1][-1]), on_device(labels), reduction="sum"), len(rows)


class Bag(nn.Module):
    ENTRIES = 1_000_000

    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        self.reviews = [
            (torch.tensor(ids + [((a + 1) * 116049371 + b + 1) % self.ENTRIES for a, b in zip(ids, ids[1:])]), label)
            for ids, label in read_reviews(data)[0]
        ]
        self.embed, self.out = nn.EmbeddingBag(self.ENTRIES, embed, sparse=True), mlp(embed, hidden, 5)

    def forward(self, first, last):
        rows, labels = zip(*batch_of(self.reviews, first, last))
        starts = torch.tensor([0, *map(len, rows[:-1])]).cumsum(0)
        scores = self.out(self.embed(on_device(torch.cat(rows)), on_device(starts)))
        return cross_entropy(scores, on_device(labels), reduction="sum"), len(rows)


class TransformerLayer(nn.Module):
    """Only attention sees padding."""

    HEADS = 4

    def __init__(self, size, hidden):
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(size), nn.LayerNorm(size)
        self.project, self.join = nn.Linear(size, 3 * size), nn.Linear(size, size)
        self.widen, self.narrow = nn.Linear(size, hidden), nn.Linear(hidden, size)

    def forward(self, x, pad, unpad, mask):
        projected = self.project(self.attention_norm(x)).index_select(0, pad.flatten())
        q, k, v = projected.view(*pad.shape, 3, self.HEADS, -1).permute(2, 0, 3, 1, 4)
        seen = scaled_dot_product_attention(q, k, v, mask[:, None, None]).transpose(1, 2).reshape(pad.numel(), -1)
        x = x + self.join(seen.index_select(0, unpad))
        return x + self.narrow(gelu(self.widen(self.mlp_norm(x))))


class Transformer(nn.Module):
    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        self.reviews, words = read_reviews(data)
        self.embed, self.place = Embedding(words, embed), nn.Embedding(64, embed)
        self.weight, self.bias = nn.Parameter(torch.zeros(5, embed)), nn.Parameter(torch.zeros(5))
        self.layers = nn.ModuleList(TransformerLayer(embed, hidden) for _ in range(2))

    def forward(self, first, last):
        rows, labels = zip(*batch_of(self.reviews, first, last))
        lengths = [len(row) for row in rows]
        real = is_real(lengths)
        pad, mask, unpad = places(real), on_device(real), on_device(real.flatten().nonzero()[:, 0])
        x = self.embed(on_device([i for row in rows for i in row])) + self.place(unpad % max(lengths))
        for layer in self.layers:
            x = layer(x, pad, unpad, mask)
        means = x.new_zeros(len(rows), x.shape[1]).index_add(0, unpad // max(lengths), x) / on_device(lengths)[:, None]
        return cross_entropy(linear(means, self.weight, self.bias), on_device(labels), reduction="sum"), len(rows)


class Convnet(nn.Module):
    SIDE, CLASSES = 28, 10

    def __init__(self, _data, count, filters, hidden):
        super().__init__()
        self.labels = torch.arange(1, min(count, 1024) + 1) % self.CLASSES
        line = torch.arange(self.SIDE) == 2 * self.labels[:, None] + 4
        self.images = torch.randint(101, (len(line), 1, self.SIDE, self.SIDE)) + 155.0 * line[:, None, None]
        self.first, self.second = nn.Conv2d(1, filters, 3, padding=1), nn.Conv2d(filters, 2 * filters, 3, padding=1)
        self.out = mlp((self.SIDE // 4) ** 2 * 2 * filters, hidden, self.CLASSES)
        self.to(memory_format=torch.channels_last)

    def forward(self, first, last):
        chosen = torch.arange(first, last) % len(self.labels)
        x = (on_device(self.images[chosen]) / 255).contiguous(memory_format=torch.channels_last)
        x = max_pool2d(self.second(max_pool2d(self.first(x), 2).relu()), 2).relu()
        scores = self.out(x.permute(0, 2, 3, 1).flatten(1))
        return cross_entropy(scores, on_device(self.labels[chosen]), reduction="sum"), last - first


class Inflector(nn.Module):
    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        letters, tags = new_vocab("</w>", "?"), new_vocab("<unk>")
        self.items = [
            ([0, *(letters[c] for c in lemma), 0], [0, *(letters[c] for c in form), 0], [tags[t] for t in wanted.split(";")])
            for lemma, form, wanted in (line.split("\t") for line in read_lines(f"{data}/inflection/german-train-high"))
        ]
        self.embed = nn.Embedding(len(letters), embed)
        self.tags = nn.EmbeddingBag(len(tags), embed, mode="sum", padding_idx=0)
        self.encoder, self.decoder = BiLstm(embed, hidden // 2), nn.LSTMCell(2 * embed + hidden, hidden)
        self.query, self.out = nn.Linear(hidden, hidden), mlp(2 * hidden, hidden, len(letters))

    def forward(self, first, last):
        """The longest forms come first, so that the batch shrinks as they end."""
        lemmas, forms, tags = zip(*sorted(batch_of(self.items, first, last), key=lambda item: -len(item[1])))
        lengths = [len(lemma) for lemma in lemmas]
        real = is_real(lengths)
        memory = self.encoder(self.embed(padded(lemmas).T), lengths)
        memory = memory.index_select(0, places(real.T.contiguous()).T.flatten()).view(*real.shape, -1)
        hide = on_device(torch.where(real, 0.0, -torch.inf)[:, None])
        inputs = self.embed(padded([form[:-1] for form in forms]).T)
        inputs = torch.cat((inputs, self.tags(padded(tags)).expand_as(inputs)), 2)
        context, state, outputs = memory[:, 0], None, []
        for x, n in zip(inputs, is_real([len(form) - 1 for form in forms]).sum(0).tolist()):
            if n < len(context):
                context, memory, hide, state = context[:n], memory[:n], hide[:n], (state[0][:n], state[1][:n])
            state = self.decoder(torch.cat((x[:n], context), 1), state)
            scores = hide.baddbmm(self.query(state[0])[:, None], memory.mT, alpha=memory.shape[2] ** -0.5)
            context = (scores.softmax(2) @ memory)[:, 0]
            outputs.append(torch.cat((state[0], context), 1))
        targets = time_first([form[1:] for form in forms])
        return cross_entropy(self.out(torch.cat(outputs)), targets, reduction="sum", label_smoothing=0.1), len(forms)


class Words(nn.Module):
    """Each word's vector beside what a BiLSTM makes of its characters. A rare word often passes for an unknown one."""

    def __init__(self, text, embed, spelling, forgetting):
        super().__init__()
        counts, self.ids, letters = Counter(word for words in text for word in words), new_vocab("<unk>"), new_vocab("<unk>")
        self.spellings = {self.ids[word]: [letters[c] for c in word] for word in counts}
        self.chances = {self.ids[word]: forgetting / (forgetting + count) for word, count in counts.items()}
        self.embed, self.letters = nn.Embedding(len(self.ids), embed), nn.Embedding(len(letters), 32)
        self.speller = BiLstm(32, spelling // 2)

    def spell(self, words):
        spellings = [self.spellings[word] for word in words]
        return self.speller(self.letters(padded(spellings).T), [len(s) for s in spellings], ends_only=True)

    def forward(self, rows):
        """From lists of ids to [time, row, size]."""
        distinct = sorted({word for row in rows for word in row}, key=lambda word: len(self.spellings[word]))
        place = {word: i for i, word in enumerate(distinct)}
        # On a CPU, padding costs more than a second call for the longest words.
        cut = len(distinct) * 3 // 4 if self.embed.weight.is_cpu and len(distinct) > 64 else 0
        spelled = torch.cat([self.spell(part) for part in (distinct[:cut], distinct[cut:]) if part])
        kept = padded([[0 if random.random() < self.chances[word] else word for word in row] for row in rows]).T
        spelled = spelled.index_select(0, padded([[place[word] for word in row] for row in rows]).T.flatten())
        return torch.cat((self.embed(kept), spelled.view(*kept.shape, -1)), 2)


class CrfTagger(nn.Module):
    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        lines = [list(zip(*(p.rsplit("|", 1) for p in line.split(" ")))) for line in read_lines(f"{data}/wikiner/dev.txt")]
        self.words, tags = Words([words for words, _ in lines], embed, hidden, 1), new_vocab()
        self.text = [([self.words.ids[w] for w in words], [tags[t] for t in labels]) for words, labels in lines]
        self.reader, self.out = BiLstm(embed + hidden, hidden // 2), nn.Linear(hidden, len(tags))
        self.transitions = nn.Parameter(torch.zeros(len(tags), len(tags)))
        self.first, self.last = nn.Parameter(torch.zeros(len(tags))), nn.Parameter(torch.zeros(len(tags)))

    def forward(self, first, last):
        rows, tags = zip(*sorted(batch_of(self.text, first, last), key=lambda sentence: -len(sentence[0])))
        lengths = [len(row) for row in rows]
        emissions = self.out(self.reader(self.words(rows), lengths))
        gold = time_first(tags)
        pairs = on_device([b * len(self.first) + a for row in tags for a, b in zip(row, row[1:])]).long()
        score = emissions.gather(1, gold[:, None]).sum() + self.transitions.flatten()[pairs].sum()
        score = score + self.first[gold[: len(rows)]].sum() + self.last[on_device([row[-1] for row in tags])].sum()
        steps, ended = emissions.split(is_real(lengths).sum(0).tolist()), []
        alpha = steps[0] + self.first
        for step in steps[1:]:
            if len(step) < len(alpha):
                alpha, done = alpha.split((len(step), len(alpha) - len(step)))
                ended.append(done)
            alpha = (alpha[:, None] + self.transitions).logsumexp(2) + step
        return (torch.cat((alpha, *ended)) + self.last).logsumexp(1).sum() - score, len(rows)


class ArcHybrid:
    """The transitions and the oracle of ../../networks/arc_hybrid.lua. Words count from 1, and 0 is the root or no word."""

    SHIFT, LEFT, RIGHT = range(3)

    def __init__(self, heads, places):
        self.heads, self.places, self.stack, self.front = [None, *heads], [0, *places], [0, 0], 1

    def focus(self):
        return [self.places[self.stack[-2]], self.places[self.stack[-1]], self.places[self.front]]

    def allowed(self):
        depth = len(self.stack) - 2
        return [self.SHIFT, self.LEFT, self.RIGHT][: depth + 1] if self.front else [self.LEFT if depth == 1 else self.RIGHT]

    def cost(self, move):
        heads, (second, top), front = self.heads, self.stack[-2:], self.front
        if move == self.SHIFT:
            return sum(heads[i] == front or heads[front] == i != top for i in self.stack[2:])
        head = heads[top]
        within_reach = head == second or head == 0 or head >= front
        return (within_reach and head != (front if move == self.LEFT else second or None)) + heads[front:].count(top)

    def best_moves(self, allowed):
        costs = [self.cost(move) for move in allowed] if len(allowed) > 1 else [0]
        least = min(costs)
        return [move for move, cost in zip(allowed, costs) if cost == least]

    def make(self, move):
        """Returns whether more moves follow."""
        if move == self.SHIFT:
            self.stack.append(self.front)
            self.front = (self.front + 1) % len(self.heads)
        else:
            self.stack.pop()
        return self.front or len(self.stack) > 2


class Parser(nn.Module):
    def __init__(self, data, _count, embed, hidden):
        super().__init__()
        blocks = "\n".join(read_lines(f"{data}/ud/tr_imst-ud-dev.conllu")).split("\n\n")
        text = [[line.split("\t") for line in block.split("\n") if re.match(r"\d+\t", line)] for block in blocks]
        common = {feats for feats, count in Counter(word[5] for words in text for word in words).items() if count >= 10}
        self.words = Words([[word[1] for word in words] for words in text], embed, 2 * embed, 2)
        labels, upos, feats = new_vocab(), new_vocab("<unk>"), new_vocab("<unk>")

        def ids_of(word):
            features = feats[word[5]] if word[5] in common else 0
            return self.words.ids[word[1]], int(word[6]), labels[word[7]], upos[word[3]], features

        self.text = [list(zip(*map(ids_of, words))) for words in text]
        self.lower, self.upper = BiLstm(3 * embed, hidden // 2), BiLstm(hidden, hidden // 2)
        self.nothing = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, hidden)))
        self.mover, self.labeller = mlp(3 * hidden, 100, 3), mlp(2 * hidden, 100, len(labels))
        self.upos, self.feats = nn.Linear(hidden, len(upos)), nn.Linear(hidden, len(feats))

    def score_moves(self, vectors, focus):
        return self.mover(vectors.index_select(0, on_device(focus)).view(len(focus) // 3, -1))

    @torch.no_grad()
    def follow(self, vectors, states):
        """All sentences move in step. The loss is computed afterwards, for all their moves at once."""
        seen, allowed_sets, best_sets = [], [], []
        while states:
            focus, going = [place for state in states for place in state.focus()], []
            for state, scores in zip(states, self.score_moves(vectors, focus).tolist()):
                allowed = state.allowed()
                best = state.best_moves(allowed)
                allowed_sets.append([move in allowed for move in range(3)])
                best_sets.append([move in best for move in range(3)])
                if state.make(max(allowed, key=scores.__getitem__) if random.random() < 0.9 else random.choice(best)):
                    going.append(state)
            seen, states = seen + focus, going
        return seen, on_device(allowed_sets), on_device(best_sets)

    def forward(self, first, last):
        rows, heads, *targets = zip(*batch_of(self.text, first, last))
        lengths = [len(row) for row in rows]
        real = is_real(lengths).T.contiguous()
        below = self.lower(self.words(rows), lengths)
        vectors = self.upper(below.index_select(0, places(real).flatten()).view(*real.shape, -1), lengths)
        states = [ArcHybrid(*pair) for pair in zip(heads, real.flatten().cumsum(0).view(real.shape).T.tolist())]
        governors = [[state.places[head] for head in state.heads[1:]] for state in states]
        governors, labels, upos, feats = map(time_first, (governors, *targets))
        table = torch.cat((self.nothing, vectors))
        seen, allowed, best = self.follow(table, states)
        scores = self.score_moves(table, seen)
        loss = (scores.where(allowed, -torch.inf).logsumexp(1) - scores.where(best, -torch.inf).logsumexp(1)).sum()
        arcs = self.labeller(torch.cat((vectors, table.index_select(0, governors)), 1))
        for scores, gold in (arcs, labels), (self.upos(below), upos), (self.feats(below), feats):
            loss = loss + cross_entropy(scores, gold, reduction="sum")
        return loss, len(rows)


WORKLOADS = {
    "gru": Gru,
    "inflect": Inflector,
    "crf": CrfTagger,
    "parser": Parser,
    "transformer": Transformer,
    "convnet": Convnet,
    "embedding": Bag,
}
