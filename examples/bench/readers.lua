-- Times each reader and tool on made-up files: dgl examples/bench/readers.lua FOLDER [SCALE]. The files stay in the
-- folder for peers/readers.py. Times are of the processor, and the best of three.
local dgl = require "dgl"
local folder, scale = assert(arg[1], "usage: readers.lua FOLDER [SCALE]"), tonumber(arg[2] or 1)
dgl.seed(1)

local function word() return "w" .. math.floor(50000 ^ math.random()) end
local function number() return ("%.5f"):format(math.random() - 0.5) end
local function float() return string.pack("<f", math.random() - 0.5) end

local function joined(count, piece, separator)
  local pieces = {}
  for i = 1, count do
    pieces[i] = piece(i)
  end
  return table.concat(pieces, separator)
end

local function tree(leaves)
  if leaves == 1 then return ("(2 %s)"):format(word()) end
  local left = math.random(leaves - 1)
  return ("(3 %s %s)"):format(tree(left), tree(leaves - left))
end

local function conllu_word(i) return ("%d\t%s\t%s\tNOUN\tNN\tNumber=Sing\t1\tobj\t_\t_\n"):format(i, word(), word()) end

local function scaled(count) return math.ceil(count * scale) end

local function write(name, count, item, header)
  local file <close> = assert(io.open(folder .. "/" .. name, "wb"))
  assert(file:write(header or "", joined(scaled(count), item)))
end

write("sentences", 40000, function() return joined(20, word, " ") .. "\n" end)
write("tagged", 20000, function() return joined(20, word, "|NN ") .. "|.\n" end)
write("pairs", 100000, function() return ("%s\t%s %s\n"):format(word(), word(), word()) end)
write("trees", 10000, function() return tree(20) .. "\n" end)
write("conllu", 5000, function() return "# text\n" .. joined(20, conllu_word) .. "\n" end)
write("vocab", 100000, function(i) return ("%d\t5\tw%d\t1\n"):format(i, i) end)
write("glove", 10000, function(i) return ("w%d %s\n"):format(i, joined(100, number, " ")) end)
write("word2vec", 20000, function(i) return ("w%d %s\n"):format(i, float():rep(100)) end, scaled(20000) .. " 100\n")
write("idx", 10000, function() return float():rep(196) end, string.pack(">I4I4I4I4", 0x803, scaled(10000), 28, 28))
write("json", 100000, function(i) return ('"w%d":%d%s'):format(i, i, i < scaled(100000) and "," or "}") end, "{")

local model, small, tensor = dgl.model(), dgl.model(), dgl.tensor(0.5, scaled(2000000))
model:parameter({ 500, scaled(2000) }, { name = "W" })
for _ = 1, scaled(10000) do
  small:parameter(4)
end

local function time(name, action)
  local best = math.huge
  for _ = 1, 3 do
    collectgarbage()
    local start = os.clock()
    action(folder .. "/" .. name:match "%S+$")
    best = math.min(best, os.clock() - start)
  end
  print(("%-18s %9.2f ms"):format(name, 1000 * best))
end

for _, name in ipairs { "sentences", "tagged", "pairs", "trees", "conllu", "vocab", "idx", "json" } do
  time(name, dgl.data[name])
end
time("glove", dgl.data.vectors)
time("word2vec", dgl.data.vectors)
time("save dynet", function(path) model:save(path, { format = "dynet" }) end)
time("load dynet", dgl.load)
time("save small", function(path) small:save(path) end)
time("load small", dgl.load)
time("save tensor", function(path) dgl.checkpoint.save(path, { tensor = tensor }) end)
time("load tensor", dgl.checkpoint.load)
time("count sentences", function(path) dgl.tools.vocab(path, { vocab_size = 10000 }) end)
time("labels tagged", function(path)
  dgl.tools.labels(path, { tagged = true, output = path .. ".labels" })
  os.remove(path .. ".labels")
end)
model:save(folder .. "/matrix")
time("inspect matrix", dgl.tools.inspect)
time("svd matrix", function(path) dgl.tools.svd(path, { name_regex = "W", output = path .. ".svd" }) end)
