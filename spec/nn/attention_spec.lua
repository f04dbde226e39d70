local dgl = require "dgl"
local expect = require "spec.support.expect"

local function flat(e) return e:value():flat() end

describe("layers over columns", function()
  local model, x, memory
  before_each(function()
    dgl.seed(13)
    model = dgl.model()
    dgl.graph()
    x, memory = dgl.random_normal({ 4, 3 }):value(), dgl.random_normal({ 6, 5 }):value()
  end)

  local function randomise()
    for _, p in ipairs(model:parameters()) do
      p:set(dgl.random_normal(p:shape(), 0, 0.5):value())
    end
    dgl.graph()
  end

  local function affine(name, input) return model:get(name .. "/W") * input + model:get(name .. "/b") end

  it("linear gives W·x + b", function()
    local linear = dgl.nn.linear(model, { input = 2, output = 1 })
    linear.W:set { 2, 3 }
    linear.b:set(1)
    expect.close({ 9 }, linear(dgl.input { 1, 2 }):value())
    assert.equal(1, #dgl.nn.linear(model, { input = 2, output = 1, bias = false }):parameters())
  end)

  it("mlp activates between its layers only, and drops only in training", function()
    local mlp = dgl.nn.mlp(model, { input = 4, hidden = { 9, 8 }, output = 2, activation = "tanh", dropout = 0.5 })
    randomise()
    assert.not_same(flat(mlp(x)), flat(mlp(x)))
    dgl.graph { inference = true }
    local want = affine("/mlp/linear_2", affine("/mlp/linear_1", affine("/mlp/linear", x):tanh()):tanh())
    expect.close(flat(want), flat(mlp(x)))
    expect.error("hidden must be", function() dgl.nn.mlp(model, { input = 1, hidden = { 2, 0 }, output = 1 }) end)
  end)

  it("multi_head_attention projects, attends to what the mask shows, and projects back", function()
    local attention = dgl.nn.multi_head_attention(model, { input = 4, heads = 2, memory = 6, name = "a" })
    randomise()
    local shown = dgl.pick_range(memory, 1, 3, 2)
    local heads =
      dgl.attention(affine("/a/query", x), affine("/a/key", shown), affine("/a/value", shown), { heads = 2 })
    local mask = dgl.input { 1, 1, 1, 0, 0 }
    expect.close(flat(affine("/a/output", heads)), flat(attention(x, { memory = memory, mask = mask })))
    expect.error("causal = true", function() attention:start() end)
    local wrong = { input = 4, heads = 3 }
    expect.error("heads, 3, must divide input, 4", function() dgl.nn.multi_head_attention(model, wrong) end)
  end)

  it("transformer_layer normalises each column before its parts, or after their sums", function()
    local function norm(name, part, e)
      local gain, shift = model:get(name .. "/gamma_" .. part), model:get(name .. "/beta_" .. part)
      return dgl.layer_norm(e, gain, shift, { dim = 1, eps = 1e-5 })
    end
    local function attend(name, e)
      name = name .. "/attention/"
      local q, k, v = affine(name .. "query", e), affine(name .. "key", e), affine(name .. "value", e)
      return affine(name .. "output", dgl.attention(q, k, v))
    end
    local function mlp(name, e) return affine(name .. "/mlp/linear_1", affine(name .. "/mlp/linear", e):gelu()) end
    local pre = dgl.nn.transformer_layer(model, { input = 4, name = "pre" })
    local post = dgl.nn.transformer_layer(model, { input = 4, name = "post", norm_first = false })
    randomise()
    local h = x + attend("/pre", norm("/pre", "attention", x))
    expect.close(flat(h + mlp("/pre", norm("/pre", "mlp", h))), flat(pre(x)))
    h = norm("/post", "attention", x + attend("/post", x))
    expect.close(flat(norm("/post", "mlp", h + mlp("/post", h))), flat(post(x)))
    expect.error("made without the option memory", function() pre(x, { memory = memory }) end)
  end)

  for _, name in ipairs { "multi_head_attention", "transformer_layer" } do
    it(name .. " decodes with kept keys as it reads the whole, whatever other branches do", function()
      local crosses = name == "transformer_layer"
      local layer = dgl.nn[name](model, { input = 4, heads = 2, causal = true, memory = crosses and 6 or nil })
      local inputs = crosses and { memory = memory } or nil
      randomise()
      local whole = flat(layer(x, inputs))
      local prefix = layer:start(nil, inputs):step(dgl.pick_range(x, 1, 2, 2))
      prefix:step(dgl.ones(4))
      local last = prefix:step(dgl.pick(x, 3, 2))
      expect.close(whole, flat(dgl.concatenate_cols { last:previous():output(), last:output() }), 1e-4)
      local saved, want = prefix:detach(), flat(last:output())
      dgl.graph()
      expect.close(want, flat(layer:start(saved, inputs):step(dgl.pick(x, 3, 2)):output()), 1e-4)
    end)
  end
end)
