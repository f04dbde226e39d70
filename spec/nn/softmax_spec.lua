local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

local CLASSES = "n cat 3\nv runs\n\nn dog\nd the\nv sleeps\nn bird\n"
local PATHS = "1 0\tcat\t3\n1 0\tdog\n0\tthe\n1 1\truns\n1 0\tbird\n1 1\tsleeps\n"

describe("softmax layers", function()
  local model, vocab, x
  before_each(function()
    dgl.seed(11)
    model, vocab = dgl.model(), dgl.vocab()
    dgl.graph()
    x = dgl.input { 1, -2 }
  end)

  local function from_text(name, text)
    local folder <close> = files.temporary_folder()
    local made, result =
      pcall(dgl.nn[name], model, { input = 2, vocab = vocab, clusters = folder:write("c.txt", text) })
    return made and result or error(result, 0)
  end

  local LAYERS = {
    standard = function() return dgl.nn.standard_softmax(model, { input = 2, classes = 6, bias = false }) end,
    class_factored = function() return from_text("class_factored_softmax", CLASSES) end,
    hierarchical = function() return from_text("hierarchical_softmax", PATHS) end,
  }

  for kind, make in pairs(LAYERS) do
    it("give a full distribution that sums to 1 and agrees with the losses: " .. kind, function()
      local softmax = make()
      local logs = softmax:full_log_distribution(x)
      assert.near(1, logs:exp():sum_elems():scalar(), 1e-5)
      expect.close((-logs):value():flat(), softmax:neg_log_softmax(x, { 1, 2, 3, 4, 5, 6 }):value())
      expect.close(logs:value():flat(), softmax:full_logits(x):log_softmax():value())
    end)

    it("take batches: " .. kind, function()
      local softmax, y = make(), dgl.input { 0.5, 3 }
      local both = dgl.concatenate_to_batch { x, y }
      local apart = { softmax:neg_log_softmax(x, 4):scalar(), softmax:neg_log_softmax(y, 1):scalar() }
      expect.close(apart, softmax:neg_log_softmax(both, { 4, 1 }):value())
      expect.close(apart, (-softmax:full_log_distribution(both):pick { 4, 1 }):value())
      assert.equal(2, #softmax:sample(both))
      expect.error("3", function() softmax:neg_log_softmax(both, { 1, 2, 3 }) end)
    end)

    it("sample from that distribution, following the seed: " .. kind, function()
      local softmax, draws = make(), 1500
      local function sample(count)
        dgl.seed(2)
        local ids = {}
        for i = 1, count do
          ids[i] = softmax:sample(x)
        end
        return ids
      end
      local shares = { 0, 0, 0, 0, 0, 0 }
      for _, id in ipairs(sample(draws)) do
        shares[id] = shares[id] + 1 / draws
      end
      expect.close(softmax:full_log_distribution(x):exp():value():flat(), shares, 0.04)
      assert.same(sample(20), sample(20))
    end)

    it("refuse an id outside the layer: " .. kind, function()
      local softmax = make()
      expect.error("7", function() softmax:neg_log_softmax(x, 7) end)
    end)
  end

  it("give −∞ to words in no cluster, also to those added later", function()
    vocab:id "early"
    local softmax = LAYERS.class_factored()
    vocab:id "late"
    local logs = softmax:full_logits(x):value():flat()
    assert.same({ 8, -math.huge, -math.huge }, { #logs, logs[1], logs[8] })
    assert.near(-softmax:neg_log_softmax(x, 2):scalar(), logs[2], 1e-5)
    expect.error("no cluster holds the id 1", function() softmax:neg_log_softmax(x, 1) end)
  end)

  it("show the two factors of a word's probability", function()
    local softmax = LAYERS.class_factored()
    local sum = softmax:class_log_distribution(x)[2] + softmax:subclass_log_distribution(x, 2)[2]
    assert.near(-softmax:neg_log_softmax(x, vocab:id "sleeps"):scalar(), sum:scalar(), 1e-5)
    expect.close({ 0 }, softmax:subclass_log_distribution(x, 3):value())
    expect.error("a class from 1 to 3, got 4", function() softmax:subclass_logits(x, 4) end)
  end)

  it("do not overflow at a choice of two", function()
    local softmax = from_text("hierarchical_softmax", "0\ta\n1\tb\n")
    model:get("/hierarchical_softmax/W"):set { 200, 0 }
    expect.close({ 0, 200 }, softmax:neg_log_softmax(x, { 1, 2 }):value())
  end)

  it("are certain of a single word", function()
    local softmax = from_text("hierarchical_softmax", "0 1\ta\n")
    assert.same(
      { 0, 0, 1 },
      { softmax:neg_log_softmax(x, 1):scalar(), softmax:full_logits(x):scalar(), softmax:sample(x) }
    )
  end)

  it("tie their weights to a matrix, or to the entries of a lookup", function()
    local E = model:lookup(3, 2, { init = dgl.init.entries { { 1, 0 }, { 0, 1 }, { 1, 1 } } })
    local W, b =
      model:parameter({ 3, 2 }, { init = { { 1, 0 }, { 0, 1 }, { 1, 1 } } }), model:parameter(3, { init = 1 })
    for _, weights in ipairs { E, W } do
      local softmax = dgl.nn.standard_softmax(model, { input = 2, classes = 3, weights = weights, bias = b })
      expect.close({ 2, -1, 0 }, softmax:full_logits(x):value())
      assert.same({}, softmax:parameters())
    end
    local wrong = { input = 2, classes = 4, weights = W }
    expect.error("weights must have the shape {4, 2}, got {3, 2}", function() dgl.nn.standard_softmax(model, wrong) end)
  end)

  it("name the line at fault in a cluster file, and change nothing", function()
    local function refuses(name, text, message)
      assert.error_matches(function() from_text(name .. "_softmax", text) end, "c.txt:" .. message, 1, true)
    end
    refuses("class_factored", "a x\nb\n", "2: the line has no word")
    refuses("class_factored", "a x\n\nb x\n", '3: "x" is already listed on line 1')
    refuses("class_factored", "", "1: the file lists no words")
    refuses("hierarchical", "0 x\n", "1: the line has no word")
    refuses("hierarchical", "0\tx\n0 1\ty\n", "2: the path on line 1 is a prefix of this one")
    refuses("hierarchical", "0 1\tx\n0\ty\n", "2: the path is a prefix of the one on line 1")
    assert.same({ 0, 0 }, { #vocab, model:count() })
    vocab:freeze { unknown = "x" }
    refuses("class_factored", "a x\na y\n", '2: "y" is not in the frozen vocabulary')
  end)
end)
