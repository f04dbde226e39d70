-- Each target gives `seeds(scratch)`, a list of good inputs, and `try(bytes, scratch)`, and may write to that path.
local command_flags = require "dgl.cli.flags"
local dgl = require "dgl"
local judge = require "spec.fuzz.judge"

-- "a b\n" in a stored block.
local GZIP = "\x1f\x8b\8\0\0\0\0\0\0\3\1\4\0\xfb\xffa b\n" .. string.pack("<I4I4", 0x2d8de9a1, 4)

local function target(seeds, try)
  return { seeds = function() return seeds end, try = try }
end

local function file_target(seeds, read)
  table.move({ "\u{FEFF}" .. seeds[1]:gsub("\n", "\r\n"), GZIP }, 1, 2, #seeds + 1, seeds)
  return target(seeds, function(bytes, path) read(judge.write(path, bytes)) end)
end

local function readers(...)
  local names = { ... }
  return function(path)
    for _, name in ipairs(names) do
      judge.attempt(path, dgl.data[name], path)
    end
  end
end

local targets = { models = require "spec.fuzz.models" }

targets.vectors = file_target({
  "the 0.5 -1e-3\n. . . 1 2\nsmørrebrød 0.12345678901234567 +3\n",
  "2 3\na 1 2 3\nb 4 5 6 \n",
  "2 2\na " .. string.pack("<ff", 1, 2) .. "\nb " .. string.pack("<ff", 3, 4),
}, readers "vectors")

targets.trees = file_target({ "(3 (2 It) (4 (2 's)\n  (3 naïve)))(1 no)\n", "( (S (NP a) (VP b)) )" }, readers "trees")

targets.conllu = file_target({
  "# text = del\n1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t2\tcase\t_\t_\n"
    .. "2\té l\tel\tDET\t_\tA=B\t0\troot\t_\t_\n2.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n\n1 a a X _ _ _ _ _ _\n",
}, readers "conllu")

targets.clusters = file_target({ "0 0\ta\t5\n0 1\tb\n0 1\tc\n1\td\n2\té\n", "A a 1\nA b\n\nB c\n" }, function(path)
  for _, layer in ipairs { "class_factored_softmax", "hierarchical_softmax" } do
    local vocab = dgl.vocab()
    local built = judge.attempt(path, dgl.nn[layer], dgl.model(), { input = 1, clusters = path, vocab = vocab })
    assert(built or #vocab == 0, "a refused file changed the vocabulary")
  end
end)

local read_small_formats = readers("sentences", "tagged", "pairs", "idx", "vocab", "json")

targets.readers = file_target({
  "The|DT a|b|SYM\nété|NN\n",
  "a b\tc\nd\te f\n",
  "1\t5\tthe\t1\n2\t3\ta b\t1\n",
  '{"a": [1, 2.5e3, null, true], "\\u00e9": {}}',
  string.pack(">I2BBI4BB", 0, 8, 1, 2, 7, 9),
  string.pack(">I2BBI4I4I4ff", 0, 13, 3, 1, 1, 2, 0.5, 2),
}, function(path)
  read_small_formats(path)
  judge.attempt(path, dgl.tools.labels, path, { column = { 1, -2 }, output = { path .. "/a", path .. "/b" } })
  judge.attempt(path, dgl.tools.vocab, path, { vocab_size = 3, cutoff = 0 })
  judge.attempt(path, function() dgl.model():parameter(2, { init = dgl.init.from_file(path) }) end)
end)

local SCRIPT_FLAGS = {
  { "size", 1 },
  { "rate", 0.5, takes = "rate", needs = "size" },
  { "count", nil, takes = "count" },
  { "shift", nil, takes = "number" },
  { "cell", "lstm", takes = { "lstm", "gru" } },
  { "quiet", false },
}

-- argparse prints the usage and ends the script.
local function parse_script_flags(words)
  local saved = { arg = arg, print = print, exit = os.exit, stderr = io.stderr }
  local function ignore() end
  _G.arg, _G.print, _G.os.exit, _G.io.stderr = words, ignore, function() error(saved) end, { write = ignore }
  local done, problem = pcall(dgl.flags.parse, "", SCRIPT_FLAGS)
  _G.arg, _G.print, _G.os.exit, _G.io.stderr = saved.arg, saved.print, saved.exit, saved.stderr
  assert(done or problem == saved, problem)
end

-- A word on each line. The flags are read, and never applied.
targets.flags = target({
  "--seed\n1\n--threads=2\n--autobatch\n0\n--weight-decay\n1e-6\n--profiling=1\n--mem\n1,2,3,4\n--\nx.lua\n--size=2",
  "-e\nx\n-lm\n-i\n--devices\nCPU,GPU:0\n--precision\nbf16\n--help\n--version\nvocab\n--dynet_weight_decay=0",
  "--gpus\n1\n-\n--size\n3\n--rate=0.1\n--count\n0\n--shift=-1\n--cell\ngru\n--quiet\n--dynet-seed\n2",
}, function(bytes)
  local words = { [0] = "dgl" }
  for word in bytes:gmatch "([^\0\n]*)[\0\n]?" do
    words[#words + 1] = word
  end
  local parsed, line = pcall(command_flags.parse, words)
  assert(parsed or line:find "^%-" or line:find "^unknown flag %-", line)
  if parsed then parse_script_flags(line.arg) end
end)

return targets
