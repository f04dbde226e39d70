-- Walks the operation table.
local cases = require "spec.support.cases"
local check_reference = require "spec.support.reference"
local dgl = require "dgl"
local help = require "dgl.help"
local internal = require("dgl.core").internal
local utils = require "pl.utils"

-- Finite differences cannot confirm a gradient that is steered on purpose, nor follow float32 at the ends of its range.
local NO_DIFFERENCES =
  [[nobackprop flip_gradient scale_gradient straight_through together/rounding vanilla_lstm_gates/.*masks
  attention/.*mask attention/query_sees ^where extreme huge large tiny small_result wide_range underflow constant_input
  zero_input epsilon very_negative]]

local function has_differences(case)
  for pattern in NO_DIFFERENCES:gmatch "%S+" do
    if case.name:find(pattern) then return false end
  end
  return true
end

local function wave(shape, phase)
  local flat = {}
  for i = 1, dgl.tensor(0, shape):size() do
    flat[i] = math.cos(i * 1.7 + phase)
  end
  return flat
end

-- Records a case. Its loss weighs each element differently.
local function record(case)
  local env, inputs = { dgl = dgl }, {}
  for k, input in ipairs(case.inputs) do
    inputs[k] = dgl.input(input.data, { batch = input.batch, table.unpack(input.shape) })
    env[string.char(96 + k)] = inputs[k]
  end
  local result = assert(load("return " .. case.call, "=" .. case.name, "t", env))()
  local loss = dgl.cmult(result, dgl.input(wave(result:shape(), 0), result:shape())):sum_elems():sum_batches()
  return { result = result, inputs = inputs, loss = loss }
end

-- All cases twice in one graph, so that each meets its like and all the others. Returns their values and gradients.
local function run_together(autobatch)
  dgl.seed(7)
  local g, recorded, losses, seen = dgl.graph { autobatch = autobatch }, {}, {}, {}
  for i = 1, 2 * #cases do
    recorded[i] = record(cases[(i - 1) % #cases + 1])
    losses[i] = recorded[i].loss
  end
  dgl.sum(losses):backward { full = true }
  for i, r in ipairs(recorded) do
    local name = cases[(i - 1) % #cases + 1].name
    seen[#seen + 1] = { name .. ", value", r.result:value():flat() }
    for k, input in ipairs(r.inputs) do
      seen[#seen + 1] = { name .. ", gradient " .. k, input:gradient():flat() }
    end
  end
  return seen, g
end

local function disagreements(want, got)
  local wrong = {}
  for i, pair in ipairs(want) do
    local largest, furthest = 0, 0
    for j, value in ipairs(pair[2]) do
      local distance = math.abs(value - got[i][2][j])
      largest, furthest =
        math.max(largest, math.abs(value)), distance == distance and math.max(furthest, distance) or 1 / 0
    end
    wrong[#wrong + 1] = furthest > 1e-4 * largest + 1e-5 and pair[1] or nil
  end
  return wrong
end

describe("the operation table", function()
  local settings = dgl.configure()
  after_each(function() dgl.configure { device = settings.device, instruction_set = settings.instruction_set } end)

  it(
    "gives the recorded values and gradients",
    function() check_reference("check_operations.lua", "operations.json") end
  )

  it("has a case for every row", function()
    local g, used, missing = dgl.graph(), {}, {}
    for _, case in ipairs(cases) do
      record(case)
    end
    for _, node in ipairs(internal.nodes(g, "spec")) do
      used[node.row] = used[node.row] or not node.hidden
    end
    for _, operation in ipairs(internal.operations()) do
      missing[#missing + 1] = not used[operation.row] and help.signature(operation) or nil
    end
    assert.same({}, missing)
  end)

  it("has the gradients that finite differences give", function()
    local function agrees(g, r, k, data, step)
      local direction, slope, losses = wave(r.inputs[k]:shape(), k), 0, {}
      r.loss:backward { full = true }
      for i, gradient in ipairs(r.inputs[k]:gradient():flat()) do
        slope = slope + gradient * direction[i]
      end
      for _, sign in ipairs { 1, -1, 0 } do
        local moved = {}
        for i, value in ipairs(data) do
          moved[i] = value + sign * step * direction[i]
        end
        r.inputs[k]:set(moved)
        losses[sign] = g:forward(r.loss):flat()[1]
      end
      local rounding = 3e-7 * math.max(1, math.abs(losses[0])) / step
      return math.abs((losses[1] - losses[-1]) / (2 * step) - slope) <= 1e-2 * math.abs(slope) + 1e-3 + rounding
    end
    local wrong = {}
    for _, case in ipairs(cases) do
      dgl.seed(1)
      local g, r = dgl.graph(), record(case)
      for k, input in ipairs(has_differences(case) and case.inputs or {}) do
        local blocked = case.call:find("nobackprop(" .. string.char(96 + k), 1, true)
        local good = blocked or agrees(g, r, k, input.data, 4e-3) or agrees(g, r, k, input.data, 5e-4)
        wrong[#wrong + 1] = not good and case.name .. ", input " .. k or nil
      end
    end
    assert.same({}, wrong)
  end)

  it("batched among all the others, on each instruction set and the device, equals the plainest run", function()
    dgl.configure { device = "CPU", instruction_set = "baseline" }
    local plain = run_together(false)
    for _, set in ipairs(settings.device == "CPU" and settings.instruction_sets or { settings.instruction_set }) do
      dgl.configure { device = settings.device, instruction_set = set }
      assert.same({}, disagreements(plain, run_together(true)), set)
    end
  end)

  it("batches every operation: many of a case take no more steps than one", function()
    local function steps(case, copies)
      local g, last, count = dgl.graph(), nil, 0
      for _ = 1, copies do
        last = record(case).loss
      end
      last:value()
      for _, row in ipairs(internal.steps(g, "spec")) do
        count = count + row.steps
      end
      return count
    end
    local unbatched = {}
    for _, case in ipairs(cases) do
      unbatched[#unbatched + 1] = steps(case, 3) > steps(case, 1) and case.name or nil
    end
    assert.same({}, unbatched)
  end)

  it("has a reference and type definitions that are up to date (make reference)", function()
    for path, text in pairs(require "packaging.reference") do
      assert.is_true(utils.readfile(path) == text, path)
    end
  end)

  it("gives the REPL its help", function()
    assert.matches("dgl.pick(x, i, d = 1)\n  The slice", help.of "pick", 1, true)
    assert.is_nil(help.of "broadcast")
  end)
end)
