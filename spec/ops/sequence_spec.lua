local dgl = require "dgl"
local expect = require "spec.support.expect"

local function random(rows, columns)
  local values = {}
  for i = 1, rows * columns do
    values[i] = math.random() * 4 - 2
  end
  return dgl.input(values, { rows, columns })
end

-- `build` returns lists of inputs and of results.
local function assert_batching_changes_nothing(build)
  local runs = {}
  for run, autobatch in ipairs { false, true } do
    dgl.graph { autobatch = autobatch }
    math.randomseed(1)
    local inputs, results = build()
    local squares, seen = {}, {}
    for i, result in ipairs(results) do
      squares[i] = result:square():sum_elems()
    end
    dgl.sum(squares):backward { full = true }
    for _, result in ipairs(results) do
      seen[#seen + 1] = result:value():flat()
    end
    for _, input in ipairs(inputs) do
      seen[#seen + 1] = input:gradient():flat()
    end
    runs[run] = seen
  end
  for i, want in ipairs(runs[1]) do
    expect.close(want, runs[2][i], 5e-4)
  end
end

describe("operations on sequences", function()
  before_each(function()
    dgl.graph()
    math.randomseed(1)
  end)

  describe("attention", function()
    it("batches different lengths, with operands in several roles", function()
      assert_batching_changes_nothing(function()
        local inputs, results = { random(6, 1), random(6, 40), random(6, 3) }, {}
        for _, q in ipairs(inputs) do
          for _, k in ipairs(inputs) do
            results[#results + 1] = dgl.attention(q, k, k, { heads = 2, causal = true })
          end
        end
        return inputs, results
      end)
    end)

    it("agrees with a triangular mask over many causal queries", function()
      local x, shown, seen = random(4, 150), {}, {}
      for i = 0, 150 * 150 - 1 do
        shown[i + 1] = i % 150 <= i // 150 and 1 or 0
      end
      for i, options in ipairs { { causal = true }, { mask = dgl.input(shown, { 150, 150 }) } } do
        local y = dgl.attention(x, x, x, options)
        y:square():sum_elems():backward { full = true }
        seen[i] = { y:value():flat(), x:gradient():flat() }
      end
      expect.close(seen[2][1], seen[1][1], 1e-4)
      expect.close(seen[2][2], seen[1][2], 1e-3)
    end)

    it("gives zeros to causal queries that come before all keys", function()
      local v = dgl.input { 7 }
      expect.close({ 0, 0, 7 }, dgl.attention(random(2, 3), random(2, 1), v, { causal = true }):value())
    end)

    it("takes a mask of one row, which hides queries", function()
      local q, mask = random(2, 2), dgl.input({ 0, -3 }, { 1, 2 })
      local y = dgl.attention(q, dgl.ones { 2, 2 }, dgl.input({ 1, 3 }, { 1, 2 }), { mask = mask })
      expect.close({ 0, 2 }, y:value())
      y:sum_elems():backward { full = true }
      expect.close({ 0, 0 }, mask:gradient())
    end)

    it("names the shapes at fault", function()
      local q, k = dgl.zeros { 4, 2 }, dgl.zeros { 4, 3 }
      expect.error("q {3} and k {4, 3} differ in their rows", function() dgl.attention(dgl.zeros { 3 }, k, k) end)
      expect.error("k {4, 3} and v {4, 2} differ in their columns", function() dgl.attention(q, k, q) end)
      expect.error("divide the rows of k {4, 3}", function() dgl.attention(q, k, k, { heads = 3 }) end)
      expect.error("does not broadcast to {3, 2}", function() dgl.attention(q, k, k, { mask = q }) end)
      local long = dgl.zeros { 1, 50000 }
      expect.error("past the limit", function() dgl.attention(long, long, long) end)
    end)
  end)

  describe("the CRF", function()
    it("batches different lengths, with operands in several roles", function()
      assert_batching_changes_nothing(function()
        local long, short, square = random(3, 5), random(3, 1), random(3, 3)
        return { long, short, square }, {
          dgl.crf_loss(long, square, { 1, 2, 3, 3, 1 }),
          dgl.crf_loss(short, square, { 2 }),
          dgl.crf_loss(long, square, { 3, 1 }),
          dgl.crf_loss(square, square, { 2, 2, 1 }),
          dgl.crf_decode(short, square),
          dgl.crf_decode(long, square),
        }
      end)
    end)

    it("allows forbidden transitions and emissions", function()
      for _, never in ipairs { -math.huge, -1e30 } do
        local emissions, transitions = dgl.input({ 0, never, 0, 0 }, { 2, 2 }), dgl.input({ 0, never, 0, 0 }, { 2, 2 })
        local loss = dgl.crf_loss(emissions, transitions, { 1, 1 })
        assert.near(0, loss:scalar(), 1e-6)
        loss:backward { full = true }
        expect.close({ 0, 0, 0, 0 }, emissions:gradient())
        expect.close({ 0, 0, 0, 0 }, transitions:gradient())
      end
    end)

    it("loses no accuracy to large scores over a long sequence", function()
      local tags = {}
      for t = 1, 300 do
        tags[t] = 40
      end
      local emissions = dgl.constant({ 40, 300 }, 1e4)
      local loss = dgl.crf_loss(emissions, dgl.constant({ 40, 40 }, -3e3), tags)
      assert.near(300 * math.log(40), loss:scalar(), 1e-3)
      loss:backward { full = true }
      assert.near(1 / 40, emissions:gradient():flat()[1], 1e-5)
    end)

    it("decodes the tags with the least loss", function()
      local emissions, transitions, all = random(3, 4), random(3, 3), {}
      for n = 0, 80 do
        all[n + 1] = { n % 3 + 1, n // 3 % 3 + 1, n // 9 % 3 + 1, n // 27 + 1 }
      end
      local losses, best = dgl.crf_loss(emissions, transitions, all):value():flat(), 1
      for i, loss in ipairs(losses) do
        best = loss < losses[best] and i or best
      end
      expect.close(all[best], dgl.crf_decode(emissions, transitions):value(), 0)
    end)

    it("decodes ties to the lowest tag", function()
      local emissions = dgl.input({ 0, 1, 1, 0, 0, 0, 0, 2, 2 }, { 3, 3 })
      expect.close({ 2, 1, 2 }, dgl.crf_decode(emissions, dgl.zeros { 3, 3 }):value(), 0)
    end)

    it("checks the transitions and the tags", function()
      local x, square = dgl.zeros { 2, 3 }, dgl.zeros { 2, 2 }
      expect.error("transitions must be {2, 2} for emissions {2, 3}", function() dgl.crf_decode(x, x) end)
      expect.error("expected 1 to 3 tags", function() dgl.crf_loss(x, square, { 1, 1, 1, 1 }) end)
      expect.error("expected 1 to 3 tags", function() dgl.crf_loss(x, square, {}) end)
      expect.error("index 3 is not inside 1..2", function() dgl.crf_loss(x, square, { 3 }) end)
    end)
  end)

  describe("ctc_loss", function()
    it("batches different lengths", function()
      assert_batching_changes_nothing(function()
        local long, short, many = random(3, 45), random(3, 2), {}
        for i = 1, 20 do
          many[i] = math.random(2, 3)
        end
        return { long, short }, { long:ctc_loss(many), short:ctc_loss {}, long:ctc_loss { 2, 2 } }
      end)
    end)

    it("gives a label of probability 0 no gradient", function()
      local x = dgl.input({ 0, -math.huge, 0, -1 }, { 2, 2 })
      local loss = x:ctc_loss { 2 }
      assert.near(1, loss:scalar(), 1e-6)
      loss:backward { full = true }
      expect.close({ -1, 0, 0, -1 }, x:gradient())
    end)

    it("refuses targets that no path spells", function()
      local x = dgl.zeros { 3, 2 }
      expect.error("the 2 targets need 3 positions", function() x:ctc_loss { 2, 2 } end)
      expect.error("target 2 is the blank, 1", function() x:ctc_loss { 2, 1 } end)
      expect.error("blank 4 is not inside 1..3", function() x:ctc_loss({ 2 }, 4) end)
    end)
  end)
end)
