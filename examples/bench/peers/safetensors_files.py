"""The model of ../files.lua, saved and loaded by Python's safetensors: safetensors_files.py PATH."""

import os
import sys
import timeit

import numpy
from safetensors.numpy import load_file, save_file

path = sys.argv[1]
shapes = [(32768, 1024)] * 2 + [(4096, 1024), (1024, 4096)] * 4 + [(2048, 2048)]
random = numpy.random.default_rng(1)
model = {str(i): random.random(shape, dtype=numpy.float32) for i, shape in enumerate(shapes)}

print(f"save_file  {min(timeit.repeat(lambda: save_file(model, path), number=1, repeat=5)):.3f} s")
print(f"load_file  {min(timeit.repeat(lambda: load_file(path), number=1, repeat=5)):.3f} s")
os.remove(path)
