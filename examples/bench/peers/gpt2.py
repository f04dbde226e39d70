"""usage: gpt2.py FOLDER PROMPT NEW. The peer of ../gpt2.lua: a bare loop over the model, which is faster than generate()."""
import sys
import time

import torch
from transformers import GPT2LMHeadModel

torch.set_num_threads(1)
model = GPT2LMHeadModel.from_pretrained(sys.argv[1]).eval()


@torch.inference_mode()
def generate(count):
    given, past, ids = torch.arange(1000, 1000 + int(sys.argv[2]))[None], None, []
    for _ in range(count):
        result = model(given, past_key_values=past, use_cache=True, logits_to_keep=1)
        given, past = result.logits.argmax(-1), result.past_key_values
        ids.append(given.item())
    return ids


generate(4)  # warms up
start = time.process_time()
ids = generate(int(sys.argv[3]))
print(f"{time.process_time() - start:.3f}", *ids)
