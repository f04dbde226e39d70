-- Walks the operation table, and makes a timing of each case. Timing a row that has none is an error.
local cases = require "operations.cases"
local dgl = require "dgl"
local operations = require("dgl.core").internal.operations()

local INSTANCES = 256 -- of a small case, each a node of its own

-- Operands repeat this run of numbers, which the peer makes too, so that the two results can be compared.
local PERIOD = 65521
local run, state = {}, 1
for i = 1, PERIOD do
  state = state * 48271 % 2147483647
  run[i] = state / 2147483647
end
local numbers = dgl.tensor(run)

local function size_of(shape)
  local size = shape.batch or 1
  for _, length in ipairs(shape) do
    size = size * length
  end
  return size
end

---`count` tensors for an operand, taken from the run, starting at a place that depends on the operand's `position`.
local function make_tensors(operand, count, position)
  dgl.graph { inference = true }
  local size, skip, repeats = size_of(operand.shape), 1009 * position, {}
  local scaled = dgl.input(numbers) * (operand.high - operand.low) + operand.low
  for i = 1, (skip + count * size) // PERIOD + 1 do
    repeats[i] = scaled
  end
  local all, side, parts = dgl.concatenate(repeats), operand.shape[1], {}
  local diagonal = operand.diagonal and dgl.model():parameter({ side, side }, { init = dgl.init.identity() }):value()
  for i = 1, count do
    parts[i] = all:pick_range(skip + (i - 1) * size + 1, skip + i * size):reshape(operand.shape)
    if diagonal then parts[i] = parts[i] + dgl.input(diagonal) * operand.diagonal end
  end
  for i, part in ipairs(parts) do
    parts[i] = part:value()
  end
  return parts
end

local function is_operand(argument) return type(argument) == "table" and argument.role end

---Returns a function that gives the argument of instance i, in the current graph.
local function supply(argument, position, instances, model)
  local role = is_operand(argument)
  if role == "weight" then
    local weight = model:parameter(argument.shape, { init = make_tensors(argument, 1, position)[1] })
    return function() return weight end
  elseif role == "input" then
    local tensors = make_tensors(argument, instances, position)
    return function(i) return dgl.input(tensors[i]) end
  elseif role == "list" then
    local items = {}
    for k, item in ipairs(argument.items) do
      items[k] = supply(item, position + k, instances, model)
    end
    return function(i)
      local list = {}
      for k, item in ipairs(items) do
        list[k] = item(i)
      end
      return list
    end
  end
  return function() return role and argument.values or argument end
end

local function describe(argument)
  local role = is_operand(argument)
  if role == "list" then return ("%d × %s"):format(#argument.items, describe(argument.items[#argument.items])) end
  if role == "indices" then return type(argument.values) == "table" and ("[%d]"):format(#argument.values) or "i" end
  if type(argument) ~= "table" then return tostring(argument) end
  local words, fields = {}, {}
  for key, value in pairs(role and argument.shape or argument) do
    if math.type(key) then
      words[key] = value
    else
      fields[#fields + 1] = ("%s=%s"):format(key, value)
    end
  end
  table.sort(fields)
  return ("{%s}"):format(table.concat(table.move(fields, 1, #fields, #words + 1, words), ","))
end

---JSON has no table with both a list and fields.
local function for_peer(argument)
  if type(argument) ~= "table" then return argument end
  if argument[1] and argument.batch then return { dims = { table.unpack(argument) }, batch = argument.batch } end
  local copy = {}
  for key, value in pairs(argument) do
    copy[key] = for_peer(value)
  end
  return copy
end

local function total_of(results)
  for i, y in ipairs(results) do
    results[i] = y:sum_elems():sum_batches()
  end
  return dgl.sum(results)
end

---@return Timing
local function timing_of(case)
  local instances, labels, last = case.kind == "small" and INSTANCES or 1, {}, {}
  for k, argument in ipairs(case.arguments) do
    labels[k] = describe(argument)
  end
  local call = case.call or dgl[case.name:match "^[%w_]+"]

  local function start(clock)
    local model, supplies = dgl.model(), {}
    for k, argument in ipairs(case.arguments) do
      supplies[k] = supply(argument, k, instances, model)
    end
    return function()
      dgl.graph()
      model:zero_gradients()
      local given, results = {}, {}
      for i = 1, instances do
        given[i] = {}
        for k, make in ipairs(supplies) do
          given[i][k] = make(i)
        end
      end
      local began = clock()
      for i = 1, instances do
        results[i] = call(table.unpack(given[i]))
      end
      local forward = clock() - began
      table.move(results, 1, instances, 1, last)
      if case.forward_only then return forward end
      local loss = total_of(results)
      began = clock()
      loss:backward { full = true }
      return forward, clock() - began
    end
  end

  local function total()
    for i, y in ipairs(last) do
      last[i] = y:clamp(-1e6, 1e6):abs()
    end
    return total_of(last):scalar()
  end

  local peer = { instances = instances, arguments = for_peer(case.arguments) }
  local label = table.concat(labels, " ")
  return { name = case.name, label = label, kind = case.kind, peer = peer, start = start, total = total }
end

local timings, covered = {}, {}
for i, case in ipairs(cases) do
  timings[i] = timing_of(case)
  covered[case.kind .. " " .. case.name] = true
end

local overloads = {}
for _, operation in ipairs(operations) do
  local nth = (overloads[operation.name] or 0) + 1
  overloads[operation.name] = nth
  local name = nth == 1 and operation.name or ("%s#%d"):format(operation.name, nth)
  for _, kind in ipairs { "small", "large" } do
    local function fail() error(("%s has no %s case in cases.lua"):format(name, kind), 0) end
    timings[#timings + 1] = not covered[kind .. " " .. name] and { name = name, label = "", kind = kind, start = fail }
      or nil
  end
end

return timings
