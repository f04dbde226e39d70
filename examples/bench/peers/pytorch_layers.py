"""PyTorch's equivalent of each row of ../operations/layers.lua, batched by hand, for compare_operations.

Each class takes the sizes, and is called on [example, position, size].
"""
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import nn


class Recurrent(nn.Module):
    def __init__(self, kind, *sizes, **options):
        super().__init__()
        self.rnn = kind(*sizes, batch_first=True, **options)

    def forward(self, x):
        return self.rnn(x)[0]


class CoupledLstm(nn.Module):
    def __init__(self, s):
        super().__init__()
        self.x, self.h = nn.Linear(s.size, 3 * s.size), nn.Linear(s.size, 3 * s.size, False)
        self.ci, self.co = nn.Linear(s.size, s.size, False), nn.Linear(s.size, s.size, False)

    def forward(self, x):
        outputs = [torch.zeros_like(x[:, 0])]
        c = outputs[0]
        for own in self.x(x.transpose(0, 1)):
            i, u, o = own.addmm(outputs[-1], self.h.weight.T).chunk(3, 1)
            c = c.lerp(u.tanh(), (i + self.ci(c)).sigmoid())
            outputs.append((o + self.co(c)).sigmoid() * c.tanh())
        return torch.stack(outputs[1:])


class Tree(nn.Module):
    """Runs a level at a time. `branch` takes h and c as [node, child, size]."""

    def forward(self, x):
        h, c = gated(*self.x(x.flatten(0, 1)).chunk(3, 1))
        while len(h) > len(x):
            h, c = self.branch(h.unflatten(0, (-1, 2)), c.unflatten(0, (-1, 2)))
        return h


def gated(i, o, u, kept=0):
    c = i.sigmoid() * u.tanh() + kept
    return o.sigmoid() * c.tanh(), c


class ChildSumTree(Tree):
    def __init__(self, s):
        super().__init__()
        self.x, self.h, self.forget = (nn.Linear(s.size, gates * s.size) for gates in (3, 3, 1))

    def branch(self, h, c):
        return gated(*self.h(h.sum(1)).chunk(3, 1), (self.forget(h).sigmoid() * c).sum(1))


class NaryTree(Tree):
    def __init__(self, s):
        super().__init__()
        self.x, self.gates, self.u = (nn.Linear(m * s.size, n * s.size) for m, n in ((1, 3), (4, 4), (2, 1)))

    def branch(self, h, c):
        i, o, left, right = self.gates(torch.cat((h, c), 1).flatten(1)).chunk(4, 1)
        return gated(i, o, self.u(h.flatten(1)), left.sigmoid() * c[:, 0] + right.sigmoid() * c[:, 1])


class SequenceTree(nn.Module):
    def __init__(self, s, directions):
        super().__init__()
        self.lstms = nn.ModuleList(nn.LSTM(s.size, s.size // directions) for _ in range(directions))

    def forward(self, x):
        h = torch.cat([lstm(x.flatten(0, 1)[None])[0][-1] for lstm in self.lstms], 1)
        while len(h) > len(x):
            children = h[0::2], h[1::2]
            orders = (torch.stack((torch.zeros_like(children[0]), *order)) for order in (children, children[::-1]))
            h = torch.cat([lstm(order)[0][-1] for lstm, order in zip(self.lstms, orders)], 1)
        return h


class Softmax(nn.Module):
    def __init__(self, s, outputs=None):
        super().__init__()
        self.register_buffer("words", torch.arange(1, s.examples * s.length + 1) * 7919 % s.words)
        self.top = nn.Linear(s.size, outputs or s.words)

    def forward(self, x):
        return F.cross_entropy(self.top(x.flatten(0, 1)), self.words, reduction="none")


class ClassFactored(Softmax):
    """All classes have as many words, and here as many examples, so one batched product serves them."""

    def __init__(self, s):
        super().__init__(s, s.classes)
        self.weight = nn.Parameter(torch.randn(s.classes, s.size, s.words // s.classes) / s.size)
        self.bias = nn.Parameter(torch.zeros(s.classes, 1, s.words // s.classes))

    def class_loss(self, x, classes):
        return F.cross_entropy(self.top(x), classes, reduction="none")

    def forward(self, x):
        count = len(self.weight)
        classes, order = (self.words % count).sort()
        x = x.flatten(0, 1).index_select(0, order)
        scores = self.bias.baddbmm(x.unflatten(0, (count, -1)), self.weight).flatten(0, 1)
        return self.class_loss(x, classes) + F.cross_entropy(scores, self.words[order] // count, reduction="none")


class Hierarchical(ClassFactored):
    def class_loss(self, x, classes):
        """It is faster to score all the forks than to gather the weights of a path."""
        steps = 2 ** torch.arange(len(self.weight).bit_length() - 1, device=x.device)
        scores = self.top(x).gather(1, steps + classes[:, None] % steps)
        return F.softplus(scores * (classes[:, None] // steps % 2 * 2 - 1)).sum(1)


class Attention(nn.Module):
    def __init__(self, s):
        super().__init__()
        self.heads, self.project, self.join = s.heads, nn.Linear(s.size, 3 * s.size), nn.Linear(s.size, s.size)

    def forward(self, x, cache=None):
        """A cache is [2, example, head, position, size], and x is its last position."""
        parts = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if cache is None:
            seen = F.scaled_dot_product_attention(*parts, is_causal=True)
        else:
            cache[..., -1:, :] = parts[1:]
            seen = F.scaled_dot_product_attention(parts[0], *cache)
        return self.join(seen.transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    def __init__(self, s):
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(s.size), Attention(s)
        self.mlp = nn.Sequential(nn.LayerNorm(s.size), nn.Linear(s.size, 4 * s.size), nn.GELU(), nn.Linear(4 * s.size, s.size))

    def forward(self, x, cache=None):
        x = x + self.attention(self.norm(x), cache)
        return x + self.mlp(x)


class Decoding(nn.Module):
    def __init__(self, s):
        super().__init__()
        self.layer, self.prompt = Transformer(s), s.prompt
        self.register_buffer("cache", torch.rand(2, 1, s.heads, s.prompt + s.length, s.size // s.heads))

    def forward(self, x):
        for i, position in enumerate(x[:1].split(1, 1), self.prompt + 1):
            self.layer(position, self.cache[..., :i, :]).cpu()


class Crf(nn.Module):
    def __init__(self, s):
        super().__init__()
        self.transitions, self.ends = nn.Parameter(torch.rand(s.tags, s.tags)), nn.Parameter(torch.rand(2, s.tags))
        self.register_buffer("tags", (torch.arange(1, s.length + 1) % s.tags).repeat(s.examples, 1))

    def forward(self, x):
        reach, *rest = x.unbind(1)
        reach = reach + self.ends[0]
        for emitted in rest:
            reach = (reach[:, None] + self.transitions).logsumexp(2) + emitted
        gold = x.gather(2, self.tags[..., None]).sum((1, 2)) + self.transitions[self.tags[:, 1:], self.tags[:, :-1]].sum(1)
        return (reach + self.ends[1]).logsumexp(1) - gold - self.ends[0, self.tags[:, 0]] - self.ends[1, self.tags[:, -1]]


LAYERS = {
    "linear": lambda s: nn.Linear(s.size, s.size),
    "mlp": lambda s: nn.Sequential(nn.Linear(s.size, s.size), nn.ReLU(), nn.Linear(s.size, s.size)),
    "rnn": lambda s: Recurrent(nn.RNN, s.size, s.size),
    "lstm": lambda s: Recurrent(nn.LSTM, s.size, s.size),
    "coupled_lstm": CoupledLstm,
    "gru": lambda s: Recurrent(nn.GRU, s.size, s.size),
    "birnn": lambda s: Recurrent(nn.LSTM, s.size, s.size // 2, 3, bidirectional=True),
    "child_sum_tree_lstm": ChildSumTree,
    "nary_tree_lstm": NaryTree,
    "unidirectional_tree_lstm": lambda s: SequenceTree(s, 1),
    "bidirectional_tree_lstm": lambda s: SequenceTree(s, 2),
    "standard_softmax": Softmax,
    "class_factored_softmax": ClassFactored,
    "hierarchical_softmax": Hierarchical,
    "multi_head_attention": Attention,
    "transformer_layer": Transformer,
    "crf": Crf,
    "decoding": Decoding,
}


def start(row, clock, device):
    """Returns a round. The weights are not dgl's, so there is no result to compare."""
    s = SimpleNamespace(**row["peer"])
    layer, backward = LAYERS[row["name"]](s).to(device), len(row["seconds"]) > 1
    x = torch.rand(s.examples, s.length, s.tags if row["name"] == "crf" else s.size, device=device, requires_grad=backward)

    def one_round():
        x.grad = None
        layer.zero_grad()
        with torch.inference_mode(not backward):
            began = clock()
            y = layer(x)
            ended = clock()
        if not backward:
            return (ended - began,)
        y.backward(torch.ones_like(y))
        return ended - began, clock() - ended

    return one_round, None
