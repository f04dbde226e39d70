local dgl = require "dgl"
local expect = require "spec.support.expect"

describe("dgl.nn.crf", function()
  local crf, emissions
  before_each(function()
    dgl.seed(17)
    dgl.graph()
    crf, emissions = dgl.nn.crf(dgl.model(), { tags = 3 }), dgl.random_normal({ 3, 4 }):value()
    crf.first:set { 2, -1, 0.5 }
    crf.last:set { -2, 0, 1.5 }
  end)

  local function score(tags)
    local sum = crf.first:value():get(tags[1]) + crf.last:value():get(tags[#tags])
    for t, tag in ipairs(tags) do
      sum = sum + emissions:get(tag, t) + (t > 1 and crf.transitions:value():get(tag, tags[t - 1]) or 0)
    end
    return sum
  end

  -- The log of the sum over all sequences of a length, and the best of them.
  local function enumerate(length)
    local total, best = 0, nil
    for code = 0, 3 ^ length - 1 do
      local tags = {}
      for t = 1, length do
        tags[t] = math.tointeger(code // 3 ^ (t - 1) % 3 + 1)
      end
      total = total + math.exp(score(tags))
      if not best or score(tags) > score(best) then best = tags end
    end
    return math.log(total), best
  end

  local function loss(tags) return enumerate(#tags) - score(tags) end
  local function best(length) return (select(2, enumerate(length))) end

  it("agrees with enumeration", function()
    assert.near(loss { 2, 1, 3, 3 }, crf:loss(emissions, { 2, 1, 3, 3 }):scalar(), 1e-4)
    assert.same(best(4), crf:decode(emissions))
    assert.same(best(2), crf:decode { dgl.pick(emissions, 1, 2), dgl.pick(emissions, 2, 2) })
  end)

  it("ends each padded sentence at its own length", function()
    local batch, tags = dgl.concatenate_to_batch { emissions, emissions }, { { 3 }, { 1, 2, 2 } }
    expect.close({ loss(tags[1]), loss(tags[2]) }, crf:loss(batch, tags):value(), 1e-4)
    assert.same({ best(1), best(3) }, crf:decode(batch, { 1, 3 }))
  end)

  it("trains the scores of the ends", function()
    crf:loss(emissions, { 2, 1, 3, 3 }):backward()
    assert.is_true(crf.first:gradient():get(2) < 0 and crf.last:gradient():get(3) < 0)
  end)

  it("lets −∞ forbid a first tag", function()
    crf.first:set { -math.huge, 0, -math.huge }
    assert.equal(2, crf:decode(emissions)[1])
    assert.near(loss { 2, 1 }, crf:loss(emissions, { 2, 1 }):scalar(), 1e-4)
  end)

  it("refuses what does not fit", function()
    expect.error("a length from 1 to 4, got 5", function() crf:loss(emissions, { 1, 1, 1, 1, 1 }) end)
    expect.error("the emissions must have 3 rows, got {1, 4}", function() crf:decode(dgl.ones { 1, 4 }) end)
  end)
end)
