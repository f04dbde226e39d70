-- A binary tree LSTM whose cells are blocks of single operations, with a sentiment loss at every node.
local dgl = require "dgl"
local cmult, logistic, tanh = dgl.cmult, dgl.logistic, dgl.tanh

local CLASSES = 5

-- To time the same cells as plain functions, set DGL_BENCH_NO_BLOCKS.
local block = os.getenv "DGL_BENCH_NO_BLOCKS" and function(cell) return cell end or dgl.block

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local vocab = dgl.vocab()
  local function number(tree)
    local class = tonumber(tree.label) + 1
    if tree.word then return { class = class, word = vocab:id(tree.word) } end
    return { class = class, left = number(tree.children[1]), right = number(tree.children[2]) }
  end
  local trees = dgl.data.trees(job.data .. "/sst/train.txt")
  for i, tree in ipairs(trees) do
    trees[i] = number(tree)
  end

  local function three(shape) return model:parameter(shape), model:parameter(shape), model:parameter(shape) end
  local hidden = job.hidden
  local embed = model:lookup(#vocab, job.embed)
  local Wi, Wo, Wu = three { hidden, job.embed }
  local Ui, Uo, Uu = three { hidden, 2 * hidden }
  local bi, bo, bu = three(hidden)
  local Fl, Fr, bf = model:parameter { hidden, hidden }, model:parameter { hidden, hidden }, model:parameter(hidden)
  local O = model:parameter { CLASSES, hidden }

  local leaf = block(function(x)
    local c = cmult(logistic(Wi * x + bi), tanh(Wu * x + bu))
    return cmult(logistic(Wo * x + bo), tanh(c)), c
  end)

  local branch = block(function(hl, cl, hr, cr)
    local x = dgl.concatenate { hl, hr }
    local c = cmult(logistic(Ui * x + bi), tanh(Uu * x + bu))
      + cmult(logistic(Fl * hl + bf), cl)
      + cmult(logistic(Fr * hr + bf), cr)
    return cmult(logistic(Uo * x + bo), tanh(c)), c
  end)

  local function encode(tree, losses)
    local h, c
    if tree.word then
      h, c = leaf(embed[tree.word])
    else
      local hl, cl = encode(tree.left, losses)
      h, c = branch(hl, cl, encode(tree.right, losses))
    end
    losses[#losses + 1] = dgl.pickneglogsoftmax(O * h, tree.class)
    return h, c
  end

  return function(first, last)
    local losses = {}
    for s = first, last do
      encode(trees[(s - 1) % #trees + 1], losses)
    end
    return losses
  end
end
