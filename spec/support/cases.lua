-- The cases of the operation table: the recorded ones, and more for the rows that those do not cover. Each is a call on
-- the inputs a, b and so on. operations_spec checks its gradient and batching, and arguments_spec its arguments.
local dgl = require "dgl"
local json = require "dkjson"
local utils = require "pl.utils"

local cases = json.decode(utils.readfile "spec/reference/operations.json", 1, nil, nil, nil)

local function add_case(name, call, ...)
  local inputs = {}
  for k, shape in ipairs { ... } do
    inputs[k] = { shape = shape, batch = shape.batch or 1, data = {} }
    for i = 1, dgl.tensor(0, shape):size() do
      inputs[k].data[i] = 2 * math.sin(i * i + 10 * k)
    end
  end
  cases[#cases + 1] = { name = name, call = call, inputs = inputs }
end

-- A case that draws nothing and has no kink is also a move of the random programs.
local function add_smooth_case(...)
  add_case(...)
  cases[#cases].smooth = true
end

local MATRIX = { 9, 4, batch = 2 }
add_case("random_normal", "a + dgl.random_normal({ 9, 4 }, 1, 2)", MATRIX)
add_case("random_bernoulli", "dgl.cmult(a, dgl.random_bernoulli(9, 0.5, 3))", MATRIX)
add_case("random_uniform", "dgl.cmult(a, dgl.random_uniform({ 9, batch = 2 }, 1, 2))", MATRIX)
add_case("random_gumbel", "a + dgl.random_gumbel(9, 1, 2)", MATRIX)
add_case("noise", "a:noise(0.5)", MATRIX)
add_case("dropout", "a:dropout(0.3)", MATRIX)
add_case("dropout_dim", "a:dropout_dim(1, 0.3)", MATRIX)
add_case("dropout_batch", "a:dropout_batch(0.3)", MATRIX)
add_case("block_dropout", "a:block_dropout(0.1)", MATRIX)
add_case("to_device", "a:to_device 'CPU':tanh():to_device(a:device())", MATRIX)
add_case("top_k", "a:top_k(3)", MATRIX)
add_case("crf_decode", "dgl.crf_decode(a, b)", MATRIX, { 9, 9 })
add_smooth_case("pow/number", "a:pow(3)", MATRIX)
add_smooth_case("gelu/tanh", "a:gelu 'tanh'", MATRIX)
add_smooth_case("layer_norm/columns", "dgl.layer_norm(a, b, c, { eps = 1e-3 })", MATRIX, { 9 }, { 9 })

return cases
