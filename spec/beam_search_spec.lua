local dgl = require "dgl"
local expect = require "spec.support.expect"
local internal = require("dgl.core").internal

describe("dgl.beam_search", function()
  local STOP, SYMBOLS = 1, 4
  local step, start, g

  local function new_model(seed)
    dgl.seed(seed)
    local model = dgl.model()
    local embed, rnn =
      model:lookup(SYMBOLS, 3, { init = dgl.init.normal() }), dgl.nn.gru(model, { input = 3, hidden = 5 })
    local W = model:parameter({ SYMBOLS, 5 }, { name = "W", init = dgl.init.uniform(3) })
    g = dgl.graph { inference = true }
    start = rnn:start()
    function step(state, symbol)
      state = state:step(embed[symbol])
      return W * state:output(), state
    end
  end
  before_each(function() new_model(1) end)

  -- Keeps the best `width` of all the ways to go on, and never stops early.
  local function by_the_book(o)
    local beam, results = { { symbols = {}, total = 0, state = start } }, {}
    for length = 1, o.max_length do
      local candidates = {}
      for _, h in ipairs(beam) do
        local scores, state = step(h.state, h.symbols[length - 1] or o.first)
        for symbol, log_p in ipairs(scores:log_softmax():value():flat()) do
          local symbols, total = { table.unpack(h.symbols) }, h.total + log_p
          symbols[length] = symbol ~= o.stop and symbol or nil
          local score = total / length ^ o.length_penalty
          table.insert(candidates, { symbols = symbols, total = total, score = score, state = state })
        end
      end
      table.sort(candidates, function(a, b) return a.total > b.total end)
      beam = {}
      for _, h in ipairs(candidates) do
        if #beam < o.width then table.insert(#h.symbols < length and results or beam, h) end
      end
    end
    table.move(beam, 1, #beam, #results + 1, results)
    table.sort(results, function(a, b) return a.score > b.score end)
    return results
  end

  it("finds what a plain search does, from greedy to exhaustive", function()
    for seed = 1, 40 do
      new_model(seed)
      local o = { first = 2, stop = seed % 5 > 0 and STOP or nil, max_length = 4, best = math.random(6) }
      o.width, o.length_penalty = ({ 1, 2, 3, 100 })[seed % 4 + 1], seed % 3 / 2
      local want, got = by_the_book(o), dgl.beam_search(start, step, o)
      assert.equal(math.min(#want, o.best), #got)
      for rank, h in ipairs(got) do
        assert.same(want[rank].symbols, h.symbols)
        assert.near(want[rank].total, h.log_probability, 1e-4)
        assert.near(want[rank].score, h.score, 1e-4)
        assert.equal(#h.symbols < 4, h.finished)
        expect.close(want[rank].state:output():value():flat(), h.state:output():value())
      end
    end
  end)

  it("takes one step for all hypotheses, and under dgl.map for all searches", function()
    local function search(i) return dgl.beam_search(start, step, { first = i, width = i, max_length = 6 })[1].symbols end
    local together = dgl.map({ 1, 2, 3, 4 }, search)
    local steps = {}
    for _, row in ipairs(internal.steps(g, "spec")) do
      steps[row.weight or row.operation] = row.steps
    end
    assert.same({ 6, 6 }, { steps["/W"], steps.top_k })
    assert.same({ search(1), search(2), search(3), search(4) }, together)
  end)

  it("stops once nothing can do better, and never takes a symbol that scores -inf", function()
    local calls = 0
    local function certain(position)
      calls = calls + 1
      return dgl.input(position == 3 and { 9, 0, -math.huge } or { -math.huge, 0, -math.huge }), position + 1
    end
    local found = dgl.beam_search(1, certain, { stop = STOP, max_length = 50 })
    assert.same({ { 2, 2 }, 3 }, { found[1].symbols, calls })
    assert.equal(2, #dgl.beam_search(1, certain, { stop = STOP, max_length = 9, best = 5 }))
  end)

  it("adds up the scores as they are without the softmax", function()
    local function rewards() return dgl.tensor { 5, 2 } end
    local found = dgl.beam_search(nil, rewards, { stop = STOP, max_length = 3, softmax = false })[1]
    assert.same({ { 2, 2 }, 9 }, { found.symbols, found.score })
  end)

  it("names what is wrong", function()
    local function search(scores, stop)
      return dgl.beam_search(nil, function() return scores end, { max_length = 2, stop = stop })
    end
    for message, case in pairs {
      ["a vector of scores, got nil"] = {},
      ["a vector of scores, got {2, 2} with a batch of 1"] = { dgl.zeros { 2, 2 } },
      ["a vector of scores, got {2} with a batch of 3"] = { dgl.zeros { 2, batch = 3 } },
      ["stop is 3, but there are 2 scores"] = { dgl.zeros(2), 3 },
      ["hold a NaN"] = { dgl.input { 1, 0 / 0 } },
      ["leave no symbol possible"] = { dgl.constant(2, -math.huge) },
    } do
      assert.error_matches(function() search(case[1], case[2]) end, message, 1, true)
    end
    expect.error("max_length must be a whole number from 1, got nil", function() dgl.beam_search(start, step) end)
    expect.error('did you mean "width"', function() dgl.beam_search(start, step, { widht = 2 }) end)
    expect.error("the step must be a function", function() dgl.beam_search(step, start, { max_length = 2 }) end)
  end)
end)

describe("top_k", function()
  before_each(function() dgl.graph() end)

  it("gives each column's largest and their indices, ties and NaN included", function()
    assert.same({ 7, 7, 2, 3, 5, 4, 1, 3 }, dgl.input({ { 1, 5 }, { 7, 0 }, { 7, 4 } }):top_k(2):value():flat())
    assert.equal(2, dgl.input({ math.huge, 0 / 0 }):top_k(1):value():get(2))
    expect.error("cannot take the 3 largest of {2}", function() dgl.zeros(2):top_k(3) end)
  end)

  it("agrees with a tensor's topk on long columns", function()
    dgl.seed(1)
    for _, n in ipairs { 31, 32, 64, 65, 1000 } do
      local x = (dgl.random_normal(n) * 20):round()
      local indices, values = x:value():topk(7)
      assert.same(table.move(indices, 1, 7, 8, values), x:top_k(7):value():flat())
    end
  end)
end)
