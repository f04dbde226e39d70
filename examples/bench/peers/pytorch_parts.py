"""What the PyTorch workloads share."""
import ctypes
from collections import defaultdict
from pathlib import Path

import torch
from torch import nn

IGNORED = -100
DEVICE = "cpu"


def keep_freed_memory():
    """Otherwise malloc hands each large result back to the system, and PyTorch pays for its pages at every call."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def on_device(values):
    return torch.as_tensor(values).to(DEVICE, non_blocking=True)


def new_vocab(*reserved):
    vocab = defaultdict(lambda: len(vocab))
    for word in reserved:
        vocab[word] = len(vocab)
    return vocab


def read_lines(path):
    return Path(path).read_text(encoding="utf-8").rstrip("\n").split("\n")


def padded(rows, fill=0):
    width = max(map(len, rows))
    return on_device([list(row) + [fill] * (width - len(row)) for row in rows])


def initialise(model):
    """Starts a model's layers as dgl would, so that the losses can be compared. Its own parameters stay as they are."""
    for module in list(model.modules())[1:]:
        for name, p in module.named_parameters(recurse=False):
            if isinstance(module, (nn.Embedding, nn.EmbeddingBag)):
                nn.init.uniform_(p, -((3 / p.shape[1]) ** 0.5), (3 / p.shape[1]) ** 0.5)
            elif p.dim() > 1:
                nn.init.xavier_uniform_(p)
            elif "bias" in name:
                nn.init.zeros_(p).requires_grad_("hh" not in name)  # a second bias would learn twice as fast
                if isinstance(module, (nn.LSTM, nn.LSTMCell)) and "ih" in name:
                    p.data.chunk(4)[1].fill_(1)
    return model


class Embedding(nn.Embedding):
    """A table too large to update whole on a CPU."""

    def __init__(self, count, size):
        super().__init__(count, size, sparse=DEVICE == "cpu")


class BiLstm(nn.Module):
    """Two padded one-way LSTMs, which run faster than one packed two-way LSTM."""

    def __init__(self, embed, hidden):
        super().__init__()
        self.ahead, self.back = nn.LSTM(embed, hidden), nn.LSTM(embed, hidden)

    def forward(self, xs, lengths, ends_only=False):
        """From [time, row, size] to the states at each real position, time first, or at each row's ends."""
        lengths, rows = torch.tensor(lengths), torch.arange(len(lengths))
        time_step = torch.arange(len(xs))[:, None]
        flip = ((lengths - 1 - time_step).clamp(min=0) * len(rows) + rows).flatten()
        wanted = flip[: len(rows)] if ends_only else (time_step < lengths).flatten().nonzero()[:, 0]
        flip, wanted, mirrored = (i.to(DEVICE, non_blocking=True) for i in (flip, wanted, wanted if ends_only else flip[wanted]))
        ahead = self.ahead(xs)[0].flatten(0, 1)
        back = self.back(xs.flatten(0, 1).index_select(0, flip).view_as(xs))[0].flatten(0, 1)
        return torch.cat((ahead.index_select(0, wanted), back.index_select(0, mirrored)), 1)
