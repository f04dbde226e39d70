---Beam search. A step reads one value, the best few symbols of each hypothesis, so under dgl.map all searches batch.
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"

local raise = dgl.internal.raise

---@class dgl.BeamOptions
---@field max_length integer the most steps
---@field width? integer hypotheses that are kept; 5 by default
---@field best? integer results; 1 by default
---@field first? any the symbol that the first step gets
---@field stop? integer the symbol that ends a hypothesis
---@field length_penalty? number a score is the log-probability over the length to this power; 0 by default
---@field softmax? boolean false adds up the scores as they are

---@class dgl.Hypothesis
---@field symbols integer[] without `stop`
---@field log_probability number
---@field score number
---@field finished boolean whether it reached `stop`
---@field state any what its last step returned

---The beam shares the beginnings of its hypotheses.
---@alias dgl.BeamPath { before: dgl.BeamPath?, symbol: any, state: any, total: number }

local OPTIONS = {
  max_length = options.size(),
  width = options.size(5),
  best = options.size(1),
  first = options.kind("anything", function() return true end)(),
  stop = options.optional_size(),
  length_penalty = options.amount(0),
  softmax = options.boolean(true),
}

local function count_symbols(scores, stop)
  local shape = dgl.internal.is_operand(scores) and scores:shape()
  if not shape or shape.batch > 1 or (shape[2] or 1) > 1 or shape[3] then
    local got = shape and layer.shape_text(shape) .. " with a batch of " .. shape.batch or options.show(scores)
    return raise("beam_search: the step must return a vector of scores, got " .. got)
  end
  if stop and stop > shape[1] then
    raise(("beam_search: stop is %d, but there are %d scores"):format(stop, shape[1]))
  end
  return shape[1]
end

-- Returns each hypothesis's next state, and for each in turn its k best scores and then their symbols.
local function expand(beam, step, o)
  local scores, states = {}, {}
  for h, path in ipairs(beam) do
    scores[h], states[h] = step(path.state, path.symbol)
    if h == 1 or not scores[h] then o.symbols = count_symbols(scores[h], o.stop) end
  end
  local all = dgl.concatenate_cols(scores)
  local k = math.min(o.width + (o.stop and 1 or 0), o.symbols)
  local top = (o.softmax and all:log_softmax() or all):top_k(k):value():flat()
  for i = 1, #top, 2 * k do
    if top[i] ~= top[i] then raise "beam_search: a step's scores hold a NaN, or leave no symbol possible" end
  end
  return states, top, k
end

-- Keeps the `best` results in order. Of two with one score, the earlier found stays ahead.
local function add_result(results, path, length, o)
  local score, place = path.total / length ^ o.length_penalty, #results + 1
  while place > 1 and results[place - 1].score < score do
    place = place - 1
  end
  if place > o.best then return end
  local finished, symbols, at = path.symbol == o.stop, {}, path
  for i = length, 1, -1 do
    symbols[i], at = at.symbol, at.before
  end
  if finished then symbols[length] = nil end
  local result =
    { symbols = symbols, log_probability = path.total, score = score, finished = finished, state = path.state }
  table.insert(results, place, result)
  results[o.best + 1] = nil
end

-- Merges the hypotheses' sorted candidates, until `width` go on. Those that stop on the way become results.
local function advance(beam, step, length, results, o)
  local states, top, k = expand(beam, step, o)
  local taken, following = {}, {}
  while #following < o.width do
    local from, total = nil, -math.huge
    for h, path in ipairs(beam) do
      local rank = (taken[h] or 0) + 1
      if rank <= k and path.total + top[2 * k * (h - 1) + rank] > total then
        from, total = h, path.total + top[2 * k * (h - 1) + rank]
      end
    end
    if not from then break end
    taken[from] = (taken[from] or 0) + 1
    local symbol = math.tointeger(top[2 * k * (from - 1) + k + taken[from]])
    local path = { before = beam[from], symbol = symbol, state = states[from], total = total }
    if symbol == o.stop then
      add_result(results, path, length, o)
    else
      following[#following + 1] = path
    end
  end
  return following
end

-- A log-probability only falls, so no longer hypothesis can score more than this bound.
local function is_settled(beam, results, o)
  local last = results[o.best]
  return not beam[1] or o.softmax and last and last.score >= beam[1].total / o.max_length ^ o.length_penalty
end

---The best sequences of symbols, best first. `step(state, symbol)` returns the next symbol's scores and a new state.
---@generic S
---@param state S
---@param step fun(state: S, symbol: any): dgl.Operand, S
---@param given dgl.BeamOptions
---@return dgl.Hypothesis[]
return function(state, step, given)
  if type(step) ~= "function" then raise("beam_search: the step must be a function, got " .. options.show(step)) end
  local o = options.fill("beam_search", given, OPTIONS)
  local beam, results = { { symbol = o.first, state = state, total = 0 } }, {}
  for length = 1, o.max_length do
    beam = advance(beam, step, length, results, o)
    if is_settled(beam, results, o) then return results end
  end
  for _, path in ipairs(beam) do
    add_result(results, path, o.max_length, o)
  end
  return results
end
