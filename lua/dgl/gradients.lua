---dgl.check_gradients: the backward pass against finite differences.
local factors = require "dgl.files.factors"
local internal = require("dgl.core").internal
local options = require "dgl.nn.options"

local gradients = {}

-- No one step suits float32: a long one crosses kinks and curves, and a short one drowns in rounding. A gradient passes
-- if any of these confirms it.
local STEPS = { 2 ^ -7, 2 ^ -10, 2 ^ -4 }
local ROUNDING = 2 ^ -22 -- of the loss: a few units in its last place
local MOST_REPORTED = 20

-- The loss with one element changed. The element is put back even after an error.
local function loss_with(g, loss, p, i, value, original)
  local _ <close> = setmetatable({}, { __close = function() internal.set_element(p, i, original) end })
  internal.set_element(p, i, value)
  return g:forward(loss):flat()[1]
end

---@return number? slope by finite differences, if that is not the expected one
local function disagreement(g, loss, p, i, value, expected, tolerance)
  local first
  for _, step in ipairs(STEPS) do
    step = step * math.max(1, math.abs(value))
    local above, below = loss_with(g, loss, p, i, value + step, value), loss_with(g, loss, p, i, value - step, value)
    local slope = (above - below) / (2 * step)
    -- The shortest step's rounding would excuse too much, so it has no more allowance than the usual one.
    local rounding = ROUNDING * math.max(1, math.abs(above)) / math.max(step, STEPS[1])
    if math.abs(slope - expected) <= tolerance * math.abs(slope) + rounding then return nil end
    first = first or slope
  end
  return first
end

-- All positions, or that many spread evenly over those with a gradient, and as many over those without.
local function positions(gradient, samples)
  local kinds, chosen = { [true] = {}, [false] = {} }, {}
  for i, slope in ipairs(gradient) do
    table.insert(kinds[slope ~= 0], i)
  end
  for _, list in ipairs { kinds[true], kinds[false] } do
    local count = math.min(samples or #list, #list)
    for k = 0, count - 1 do
      chosen[#chosen + 1] = list[k * #list // count + 1]
    end
  end
  return chosen
end

-- A factored parameter has no gradient but its factors'.
local function pieces_of(model)
  local all = {}
  for _, p in ipairs(model:parameters()) do
    local pieces = factors.pieces(p)
    table.move(pieces, 1, #pieces, #all + 1, all)
  end
  return all
end

local OPTIONS = { samples = options.optional_size(), tolerance = options.amount(5e-3) }

---@param model dgl.Model
---@param build fun(): dgl.Expression
---@param given? { samples?: integer, tolerance?: number }
---@return boolean agree, string? report
function gradients.check_gradients(model, build, given)
  if getmetatable(model) ~= "dgl.Model" or type(build) ~= "function" then
    internal.raise "check_gradients: expected a model, and a function that returns the loss"
  end
  local o = options.fill("check_gradients", given, OPTIONS)
  local loss = build()
  local g = internal.graph_of(loss, "check_gradients")
  local _ <close> = setmetatable({}, { __close = function() model:zero_gradients() end })
  model:zero_gradients()
  g:invalidate()
  loss:backward()

  local lines, wrong = {}, 0
  for _, p in ipairs(pieces_of(model)) do
    local values, gradient = p:value():flat(), p:gradient():flat()
    for _, i in ipairs(p:is_updated() and positions(gradient, o.samples) or {}) do
      local slope = disagreement(g, loss, p, i, values[i], gradient[i], o.tolerance)
      wrong = wrong + (slope and 1 or 0)
      if slope and wrong <= MOST_REPORTED then
        lines[wrong] = ("%s[%d]: backward gives %.6g, finite differences %.6g"):format(p:name(), i, gradient[i], slope)
      end
    end
  end
  g:invalidate()
  if wrong == 0 then return true end
  return false, ("%d of the gradients disagree\n%s"):format(wrong, table.concat(lines, "\n"))
end

return gradients
