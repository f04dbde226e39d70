"""Writes what Hugging Face's libraries give, for ../gpt2_spec.lua to compare with.

make.py                   makes this folder's tiny random model, its tokenizer and expected.json
make.py FOLDER [TEXT...]  writes FOLDER/expected.json for a real model, adding the lines of any text files.
                          Then: DGL_TEST_GPT2=FOLDER build/dgl spec/run.lua spec/gpt2_spec.lua
"""
import json
import pathlib
import random
import sys
import tempfile
import unicodedata

import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from transformers import GPT2Config, GPT2LMHeadModel

END = "<|endoftext|>"
TEXTS = [
    "",
    "The cats don't know what they're doing; I'll say it's 3.14159, or 1,000,000! We've gone. DON'T",
    "  two spaces,   three\tand a tab \n\n\nlines\r\nand spaces at the end   ",
    f"{END}one{END} two {END}{END}<|endoftext|",
    "naïve café, cafe\u0301, Straße, İstanbul’da “böyle” — ½ ² Ⅷ ٣٤ ४५",
    "Ελληνικά, русский, עברית, العربية, हिन्दी, ไทย, 日本語のテキスト、中文。한국어",
    "👩\u200d👩\u200d👧 🇹🇷 👍🏽 ❤\ufe0f 𝔘𝔫𝔦 \U0010ffff",
    "a\u00a0 b \u2003c \u3000d \u180ee \u200bf \u0085g \u2028h \x1ci \x0bj \ufeffk \x7f\x01 \u00ad",
    "for (i = 0; i < n; i++) { x[i] += y->z; } // aaaaaaaaa ====== %s %1",
]


def make_tiny(folder):
    tokenizer = ByteLevelBPETokenizer(add_prefix_space=False)
    tokenizer.train_from_iterator([text.replace(END, "") for text in TEXTS], 700, 1, False, [END])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    torch.manual_seed(1)
    sizes = dict(n_embd=8, n_head=2, n_layer=2, n_positions=24, vocab_size=tokenizer.get_vocab_size())
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.6)
    with tempfile.TemporaryDirectory() as saved:
        model.save_pretrained(saved)
        for name in "config.json", "model.safetensors":
            (folder / name).write_bytes(pathlib.Path(saved, name).read_bytes())


def random_texts(count):
    assigned = [chr(c) for c in range(1, 0x110000) if unicodedata.category(chr(c)) not in ("Cn", "Cs", "Co")]
    pools = [assigned, assigned[:0x3000], assigned[:128], [" ", " ", "\n", "'s", "'ll", END]]
    random.seed(1)
    every = [f"a{c}1{c} {c}!{c}" for c in assigned]
    mixed = ["".join(random.choice(random.choice(pools)) for _ in range(40)) for _ in range(count)]
    return mixed + ["".join(every[i : i + 100]) for i in range(0, len(every), 100)]


real = len(sys.argv) > 1
folder, texts = pathlib.Path(sys.argv[1]) if real else pathlib.Path(__file__).parent, TEXTS
if real:
    texts = texts + random_texts(10000) + [line for path in sys.argv[2:] for line in open(path, encoding="utf-8")]
else:
    make_tiny(folder)
encoded = [e.ids for e in Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(texts)]
model = GPT2LMHeadModel.from_pretrained(folder).eval()
length = model.config.n_positions
ids = [i for each in encoded[:200] for i in each][:length]
places = range(0, length, 31) if real else [0, 11]
with torch.inference_mode():
    logits = model(torch.tensor([ids])).logits[0]
    greedy = model.generate(torch.tensor([ids[:4]]), do_sample=False, max_new_tokens=20)[0, 4:]
expected = {
    "texts": [{"text": text, "ids": each} for text, each in zip(texts, encoded)],
    "ids": ids,
    "logits": [{"length": i + 1, "values": [round(x, 6) for x in logits[i].tolist()]} for i in sorted({*places, length - 1})],
    "greedy": greedy.tolist(),
}
(folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
