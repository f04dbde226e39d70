"""PyTorch's equivalent of each row of ../operations.lua, for compare_operations.

A tensor lies in memory as it does in dgl, so its dimensions are reversed and dgl's dimension d is -d. In front of an
input's come the instances and the batch, or else a dimension of 1. Indices count from 0.
"""
import itertools
import math
import struct
from functools import reduce

import torch
import torch.nn.functional as F

DEVICE = "cpu"
PERIOD = 65521
RUN = torch.tensor(list(itertools.accumulate([48271] * PERIOD, lambda a, b: a * b % 2147483647))).double() / 2147483647


# ---- Operations that take more than a line ----


def dims_of(dims, batch=False):
    return [-d for d in (dims if isinstance(dims, list) else [dims])] + [0] * batch


def reversed_shape(shape):
    return [shape["batch"], *shape["dims"][::-1]] if isinstance(shape, dict) else shape[::-1]


def total(x):
    return x.flatten(1).sum(1)


def at(x, i):
    return x.gather(-1, i.expand(x.shape[:-1]).unsqueeze(-1))


def sparsemax(x):
    ranked = x.detach().sort(descending=True).values
    count = (1 + torch.arange(1, x.shape[-1] + 1, device=DEVICE) * ranked > ranked.cumsum(-1)).sum(-1, keepdim=True)
    support = x >= ranked.gather(-1, count - 1)
    return (x - ((x * support).sum(-1, keepdim=True) - 1) / count).relu()


def sparsemax_loss(x, support):
    p = sparsemax(x.detach())
    return (p * (x - p / 2)).sum(-1) - x[..., support].mean(-1) + 0.5 / len(support)


def hinge(x, i):
    rows = x.reshape(-1, x.shape[-1])
    return F.multi_margin_loss(rows, i.expand(x.shape[:-1]).flatten(), reduction="none") * x.shape[-1]


def padding(size, window, stride, valid):
    cells = 0 if valid else max(0, (size - 1) // stride * stride - size + window)
    return cells // 2, cells - cells // 2


def conv2d(x, f, b, stride, valid):
    down, across = (padding(x.shape[-1 - d], f.shape[-1 - d], stride[d], valid) for d in (0, 1))
    if down[0] == down[1] and across[0] == across[1]:
        return F.conv2d(x, f, b, stride[::-1], (across[0], down[0]))
    return F.conv2d(F.pad(x, (*down, *across)), f, b, stride[::-1])


def conv1d(x, f, b=None, stride=1, valid=True):
    return conv2d(x.mT.unsqueeze(2), f.mT.unsqueeze(2), b, [stride, 1], valid).squeeze(2).mT


def pooling(pool, **options):
    def run(x, window, stride, valid):
        cells = [padding(x.shape[-1 - d], window[d], stride[d], valid)[0] for d in (1, 0)]
        return pool(x, window[::-1], stride[::-1], cells, **options)

    return run


def kmax_pooling(x, k, d):
    return x.max(-d).values if k == 1 else x.gather(-d, x.detach().topk(k, -d, sorted=False).indices.sort(-d).values)


def top_k(x, k):
    values, positions = x.topk(k)
    return torch.cat([values, positions + 1], -1)


def circular(u, v, correlate):
    spectrum = torch.fft.rfft(u)
    return torch.fft.irfft((spectrum.conj() if correlate else spectrum) * torch.fft.rfft(v), u.shape[-1])


def layer_norm_along(x, g, b, options):
    return F.layer_norm(x.transpose(-1, -options["dim"]), g.shape, g, b).transpose(-1, -options["dim"])


def gates(x, h, wx, wh, b, mask_x=None, mask_h=None):
    x = torch.cat(x, -1) if isinstance(x, list) else x
    if mask_x is not None:
        x, h = x * mask_x.detach(), h * mask_h.detach()
    i, f, o, g = torch.addmm(torch.addmm(b, x, wx), h, wh).chunk(4, -1)
    return torch.cat([i.sigmoid(), (f + 1).sigmoid(), o.sigmoid(), g.tanh()], -1)


def lstm_c(c, blocks):
    i, f, _, g = blocks.chunk(4, -1)
    return torch.addcmul(i * g, f, c)


def attention(q, k, v, options):
    q, k, v = (x.unflatten(-1, (options["heads"], -1)).transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=options["causal"]).transpose(1, 2)


def crf_loss(emissions, transitions, tags):
    first, *rest = emissions.unbind(1)
    reach = reduce(lambda reach, emitted: (reach.unsqueeze(2) + transitions).logsumexp(1) + emitted, rest, first)
    return reach.logsumexp(1) - total(at(emissions, tags)) - transitions[tags[:-1], tags[1:]].sum()


def crf_decode(emissions, transitions):
    reach, choices = emissions[:, 0], []
    for emitted in emissions.unbind(1)[1:]:
        best, chosen = (reach.unsqueeze(2) + transitions).max(1)
        reach = best + emitted
        choices.append(chosen)
    path = itertools.accumulate(choices[::-1], lambda tag, chosen: chosen.gather(1, tag), initial=reach.argmax(1, True))
    return torch.cat(list(path)[::-1], 1) + 1.0


def ctc_loss(x, targets):
    count, length, _ = x.shape
    lengths = [length] * count, [len(targets)] * count
    return F.ctc_loss(x.transpose(0, 1), targets.expand(count, -1), *lengths, reduction="none")


def masked(x, shape, p):
    return x * torch.empty(shape, device=DEVICE).bernoulli_(1 - p).div_(1 - p)


class ScaledGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        context.factor = factor
        return x.clone()

    @staticmethod
    def backward(context, dy):
        return dy * context.factor, None


# ---- The tables. What would be a view is copied, since dgl's result is a tensor of its own. ----

SOURCES = {
    "zeros": lambda y: y.zero_(),
    "ones": lambda y: y.fill_(1),
    "constant": lambda y, value: y.fill_(value),
    "random_normal": lambda y: y.normal_(),
    "random_bernoulli": lambda y, p: y.bernoulli_(p),
    "random_uniform": lambda y, low, high: y.uniform_(low, high),
    "random_gumbel": lambda y: y.exponential_().log_().neg_(),
}

OPERATIONS = {
    **{name: getattr(torch, name) for name in """square exp log tanh sqrt abs log1p expm1 lgamma erf sin cos tan asin
       acos atan sinh cosh asinh acosh atanh sigmoid relu round ceil floor clamp add subtract pow""".split()},
    **{name: getattr(F, name) for name in "softplus softsign leaky_relu elu selu silu dropout".split()},
    "one_hot": lambda n, i: torch.zeros(len(i), n, device=DEVICE).scatter_(1, i.unsqueeze(1), 1),
    "logistic": torch.sigmoid,
    "rectify": torch.relu,
    "cube": lambda x: x**3,
    "log_sigmoid": F.logsigmoid,
    "gelu": lambda x, approximation: F.gelu(x, approximate=approximation),
    "negate": torch.neg,
    "scale": torch.mul,
    "cmult": torch.mul,
    "cdiv": torch.div,
    "min": torch.minimum,
    "max": torch.maximum,
    "pow#2": torch.pow,
    "where": lambda mask, a, b: torch.where(mask != 0, a, b),
    "colwise_add": torch.add,
    "matmul": lambda x, y: y @ x,
    "affine_transform": lambda xs: reduce(lambda b, k: torch.addmm(b, xs[k + 1], xs[k]), range(1, len(xs), 2), xs[0]),
    "sum": lambda xs: reduce(torch.add, xs) if len(xs) < 8 else torch.stack(xs).sum(0),
    "average": lambda xs: OPERATIONS["sum"](xs) / len(xs),
    "logsumexp": lambda xs: torch.stack(xs).logsumexp(0),
    "min#2": lambda xs: torch.stack(xs).amin(0),
    "max#2": lambda xs: torch.stack(xs).amax(0),
    "concatenate": lambda xs, d: torch.cat(xs, -d),
    "concatenate_cols": lambda xs: torch.cat(xs, -2),
    "concatenate_to_batch": torch.cat,
    "sum_elems": total,
    "mean_elems": lambda x: x.flatten(1).mean(1),
    "moment_elems": lambda x, r: (x**r).flatten(1).mean(1),
    "std_elems": lambda x: x.flatten(1).std(1, correction=0),
    "sum_batches": lambda x: x.sum(-2),
    "mean_batches": lambda x: x.mean(-2),
    "moment_batches": lambda x, r: (x**r).mean(-2),
    "std_batches": lambda x: x.std(-2, correction=0),
    "sum_dim": lambda x, dims: x.sum(dims_of(dims)),
    "mean_dim": lambda x, dims, batch=False: x.mean(dims_of(dims, batch)),
    "moment_dim": lambda x, dims, r: (x**r).mean(dims_of(dims)),
    "std_dim": lambda x, dims: x.std(dims_of(dims), correction=0),
    "average_cols": lambda x: x.mean(-2),
    "max_dim": lambda x, d: x.max(-d).values,
    "min_dim": lambda x, d: x.min(-d).values,
    "logsumexp_dim": lambda x, d: x.logsumexp(-d),
    "cumsum": lambda x, d: x.cumsum(-d),
    "squared_norm": lambda x: torch.linalg.vector_norm(x.flatten(1), dim=1).square(),
    "l2_norm": lambda x: torch.linalg.vector_norm(x.flatten(1), dim=1),
    "softmax": lambda x, d: x.softmax(-d),
    "log_softmax": lambda x: x.log_softmax(-1),
    "log_softmax#2": lambda x, some: torch.full_like(x, -math.inf).index_copy_(-1, some, x[:, some].log_softmax(-1)),
    "sparsemax": sparsemax,
    "constrained_softmax": lambda x, u: torch.minimum(x.softmax(-1), u),
    "pickneglogsoftmax": lambda x, i: F.cross_entropy(x, i, reduction="none"),
    "cross_entropy": lambda x, i, options={"smoothing": 0}: F.cross_entropy(
        x, i, reduction="none", label_smoothing=options["smoothing"]),
    "cross_entropy#2": lambda x, target: F.cross_entropy(x, target, reduction="none"),
    "sparsemax_loss": sparsemax_loss,
    "hinge": hinge,
    "hinge_dim": lambda x, i, d: hinge(x.transpose(-1, -d), i),
    "poisson_loss": lambda x, i: x.exp() - (count := i.unsqueeze(1) + 1.0) * x + (count + 1).lgamma(),
    "dot_product": lambda x, y: x[0] @ y[0] if len(x) == 1 else torch.linalg.vecdot(x, y),
    "squared_distance": lambda x, y: total(F.mse_loss(x, y, reduction="none")),
    "l1_distance": lambda x, y: total(F.l1_loss(x, y, reduction="none")),
    "huber_distance": lambda x, y: total(F.huber_loss(x, y, reduction="none", delta=1.345)),
    "binary_log_loss": lambda x, y: total(F.binary_cross_entropy(x, y, reduction="none")),
    "binary_cross_entropy_with_logits": lambda x, y: total(F.binary_cross_entropy_with_logits(x, y, reduction="none")),
    "pairwise_rank_loss": lambda x, y: (y - x).add_(1).relu_(),
    "nobackprop": lambda x: x.detach().clone(),
    "flip_gradient": lambda x: ScaledGradient.apply(x, -1),
    "scale_gradient": ScaledGradient.apply,
    "argmax": lambda x: torch.zeros_like(x).scatter_(-1, x.argmax(-1, True), 1),
    "pick": lambda x, i, d: at(x, i) if len(i) > 1 else x.index_select(-d, i),
    "select_rows": lambda x, rows: x.gather(-1, rows.expand(*x.shape[:-1], -1)),
    "select_cols": lambda x, columns: x.index_select(-2, columns),
    "pick_batch_elem": lambda x, i: x.index_select(-2, i[:1]),
    "pick_batch_elems": lambda x, i: x.index_select(-2, i),
    "reshape": lambda x, shape: x.reshape(len(x), *reversed_shape(shape)).clone(),
    "pick_range": lambda x, first, last, d: x.narrow(-d, first - 1, last - first + 1).clone(),
    "transpose": lambda x, order: x.permute(0, *dims_of(order[::-1])).contiguous(),
    "strided_select": lambda x, strides: x[:, :: strides[1], :: strides[0]].contiguous(),
    "dropout_dim": lambda x, d, p: masked(x, [1 if k == x.dim() - d else n for k, n in enumerate(x.shape)], p),
    "dropout_batch": lambda x, p: masked(x, [*x.shape[:-1], 1], p),
    "block_dropout": lambda x, p: masked(x, [*x.shape[:-2], 1, 1], p),
    "noise": lambda x, stddev: torch.add(x, torch.randn_like(x), alpha=stddev),
    "conv2d": conv2d,
    "conv1d": conv1d,
    "filter1d_narrow": conv1d,
    "kmh_ngram": lambda x, n: reduce(torch.add, (x.narrow(-2, j, x.shape[-2] - n + 1) for j in range(n))),
    "maxpooling2d": pooling(F.max_pool2d),
    "avgpooling2d": pooling(F.avg_pool2d, count_include_pad=False),
    "kmax_pooling": kmax_pooling,
    "top_k": top_k,
    "fold_rows": lambda x, n: x.unflatten(-1, (-1, n)).sum(-1),
    "contract3d_1d": lambda x, y: y @ x.flatten(1),
    "contract3d_1d_1d": lambda x, y, z: z.unsqueeze(1) @ (y @ x.flatten(1)).unflatten(1, x.shape[1:]),
    "trace_of_product": lambda x, y: OPERATIONS["dot_product"](x.flatten(1), y.flatten(1)),
    "circ_conv": lambda u, v: circular(u, v, False),
    "circ_corr": lambda u, v: circular(u, v, True),
    "inverse": torch.linalg.inv,
    "logdet": torch.logdet,
    "layer_norm": lambda x, g, b: F.layer_norm(x, g.shape, g, b, 1e-8),
    "layer_norm#2": layer_norm_along,
    "rms_norm": lambda x, g: F.rms_norm(x, g.shape, g, 1e-6),
    "weight_norm": lambda w, g: torch._weight_norm(w, g.unsqueeze(-1), 0),
    "vanilla_lstm_gates": gates,
    "vanilla_lstm_gates#2": gates,
    "vanilla_lstm_gates#3": gates,
    "vanilla_lstm_c": lstm_c,
    "vanilla_lstm_h": lambda c, blocks: blocks.chunk(4, -1)[2] * c.tanh(),
    "attention": attention,
    "crf_loss": crf_loss,
    "crf_decode": crf_decode,
    "ctc_loss": ctc_loss,
    "to_device": lambda x, _: x.to("cpu", copy=True),
}

FLOORS = {"constrained_softmax"}  # PyTorch has none, so this is one round of the several that it takes
RANDOM = {"dropout", "dropout_dim", "dropout_batch", "block_dropout", "noise"} | {s for s in SOURCES if "random" in s}


class ExponentiatedGradient(torch.optim.SGD):
    @torch.no_grad()
    def step(self):
        for p in self.param_groups[0]["params"]:
            velocity = self.state[p].get("velocity")
            velocity = self.state[p]["velocity"] = torch.zeros_like(p) if velocity is None else velocity
            p.copy_(p.log().add_(velocity.mul_(0.9).sub_(p.grad, alpha=0.1)).softmax(-1))


TRAINERS = {
    "sgd": (torch.optim.SGD, dict(fused=True)),
    "cyclical_sgd": (torch.optim.SGD, dict(fused=True)),
    "momentum": (torch.optim.SGD, dict(momentum=0.9, fused=True)),
    "adagrad": (torch.optim.Adagrad, dict(fused=True)),
    "adadelta": (torch.optim.Adadelta, dict(foreach=True)),
    "rmsprop": (torch.optim.RMSprop, dict(foreach=True)),
    "adam": (torch.optim.Adam, dict(fused=True)),
    "amsgrad": (torch.optim.Adam, dict(amsgrad=True, fused=True)),
    "adamw": (torch.optim.AdamW, dict(fused=True)),
    "eg": (ExponentiatedGradient, {}),
}

CONVERSIONS = {
    "tensor(flat)": lambda given: torch.tensor(given["flat"]).view(given["shape"]),
    "tensor(nested)": lambda given: torch.tensor(given["nested"]),
    "tensor(number)": lambda given: torch.ones(given["shape"]),
    "flat": lambda given: given["tensor"].view(-1).tolist(),
    "totable": lambda given: given["tensor"].tolist(),
    "clone": lambda given: given["tensor"].clone(),
    "argmax": lambda given: given["tensor"].argmax(-1).tolist(),
    "topk": lambda given: [part.tolist() for part in given["tensor"].topk(3)],
    "get": lambda given: given["tensor"][2, 1].item(),
    "set": lambda given: given["tensor"].__setitem__((2, 1), 0.5),
    "input(flat)": lambda given: torch.tensor(given["flat"], device=DEVICE).view(given["shape"]),
    "input(tensor)": lambda given: given["tensor"].to(DEVICE, copy=True),
    "value": lambda given: given["on device"].to("cpu", copy=True),
}


# ---- Rounds. Each function returns one, and a function that adds up its result if that can be compared. ----


class Indices(list):
    """Each side is handed its language's list. torch.tensor would take several times as long over it."""

    def to_tensor(self):
        return torch.frombuffer(bytearray(struct.pack(f"{len(self)}q", *self)), dtype=torch.int64).to(DEVICE)


def make_argument(given, position, instances, leaves):
    role = isinstance(given, dict) and given.get("role")
    if role == "list":
        return [make_argument(item, position + k, instances, leaves) for k, item in enumerate(given["items"], 1)]
    if role == "indices":
        values = given["values"]
        return Indices(i - 1 for i in (values if isinstance(values, list) else [values] * instances))
    if not role:
        return given
    shape = reversed_shape(given["shape"])
    if role == "input" and (instances > 1 or not isinstance(given["shape"], dict)):
        shape = [instances, *shape]
    skip, size = 1009 * position, math.prod(shape)
    run = RUN.float() * (given["high"] - given["low"]) + given["low"]
    x = run.repeat((skip + size) // PERIOD + 1)[skip : skip + size].view(shape)
    if "diagonal" in given:
        x += given["diagonal"] * torch.eye(shape[-1])
    leaves.append(x.to(DEVICE, copy=True).requires_grad_())
    return leaves[-1]


def start_operation(row, clock):
    name, instances, leaves, last = row["name"], row["peer"]["instances"], [], [None]
    arguments = [make_argument(given, k, instances, leaves) for k, given in enumerate(row["peer"]["arguments"], 1)]
    backward = len(row["seconds"]) > 1

    def source(shape, *numbers):
        return SOURCES[name](torch.empty(instances, *shape[::-1], device=DEVICE), *numbers)

    operation = source if name in SOURCES else OPERATIONS[name]

    def one_round():
        last[0] = None
        for leaf in leaves:
            leaf.grad = None
        with torch.set_grad_enabled(backward):
            began = clock()
            y = last[0] = operation(*[a.to_tensor() if isinstance(a, Indices) else a for a in arguments])
            ended = clock()
        if not backward:
            return (ended - began,)
        y.backward(torch.ones_like(y))  # dgl also writes out the ones
        return ended - began, clock() - ended

    comparable = name not in RANDOM | FLOORS
    return one_round, comparable and (lambda: last[0].detach().clamp(-1e6, 1e6).abs().double().sum().item())


def start_trainer(row, clock):
    shape, count, decay = (row["peer"][key] for key in ("shape", "count", "decay"))
    parameters = [torch.empty(shape[::-1], device=DEVICE).uniform_(0.1, 1).requires_grad_() for _ in range(count)]
    kind, options = TRAINERS[row["name"]]
    optimizer = kind(parameters, weight_decay=decay, **options)

    def one_round():
        for p in parameters:
            p.grad = 2 * p.detach()
        began = clock()
        torch.nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        return (clock() - began,)

    return one_round, None


def start_conversion(row, clock):
    convert, shape = CONVERSIONS[row["name"]], row["peer"]["shape"][::-1]
    x = torch.rand(shape)
    given = {"shape": shape, "tensor": x, "flat": x.view(-1).tolist(), "nested": x.tolist(), "on device": x.to(DEVICE)}

    def one_round():
        began = clock()
        for _ in range(row["peer"]["times"]):
            convert(given)
        return (clock() - began,)

    return one_round, None


def start(row, clock):
    return {"trainer": start_trainer, "conversion": start_conversion}.get(row["kind"], start_operation)(row, clock)
