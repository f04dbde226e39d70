local dgl = require "dgl"
local expect = require "spec.support.expect"

local function range(n)
  local list = {}
  for i = 1, n do
    list[i] = i
  end
  return list
end

local function read(x) return (dgl.input(x) * 1):scalar() end

describe("dgl.map", function()
  local model, W, g
  before_each(function()
    dgl.seed(3)
    model = dgl.model()
    W = model:parameter({ 4, 4 }, { name = "W" })
    g = dgl.graph()
  end)

  local function start(i) return dgl.input { i, 1, -1, 0.5 } end

  -- How many batched steps of the operation `action` takes, in a new graph.
  local function steps_of(operation, action)
    dgl.configure { profiling = 1 }
    g = dgl.graph()
    local ok, problem = pcall(action)
    dgl.configure { profiling = 0 }
    assert(ok, problem)
    local steps = 0
    for _, row in ipairs(require("dgl.core").internal.steps(g, "steps")) do
      if row.operation:find(operation, 1, true) then steps = steps + row.steps end
    end
    return steps
  end

  it("returns each call's first result, in order", function()
    assert.same({ "a1", "b2" }, dgl.map({ "a", "b" }, function(item, i) return item .. i, "more" end))
    assert.same({ [2] = 2 }, dgl.map({ 1, 2, 3 }, function(i) return read(i) == 2 and 2 or nil end))
    assert.same({}, dgl.map({}, error))
    assert.same(range(3000), dgl.map(range(3000), read))
  end)

  it("resumes the calls in the order of their items", function()
    local log = { n = 0 }
    local turns = dgl.map({ 2, 0, 1 }, function(reads)
      local own = {}
      for k = 0, reads do
        if k > 0 then read(k) end
        log.n = log.n + 1
        own[k + 1] = log.n
      end
      return own
    end)
    assert.same({ { 1, 4, 6 }, { 2 }, { 3, 5 } }, turns)
  end)

  describe("batches", function()
    local function decode(length)
      local x = start(length)
      for _ = 1, length do
        x = (W * x):tanh()
        x:value()
      end
    end

    it("calls of different lengths", function()
      assert.equal(5, steps_of("matmul", function() dgl.map(range(5), decode) end))
    end)

    it("nested maps as one", function()
      local function group(n) return dgl.map(range(n), decode) end
      assert.equal(5, steps_of("matmul", function() dgl.map({ 0, 1, 5, 3 }, group) end))
      assert.equal(
        4,
        steps_of("matmul", function()
          dgl.map({ { 4, 2 }, { 3 } }, function(l) dgl.map(l, group) end)
        end)
      )
    end)

    it("calls that read different numbers of values in a step", function()
      local function call(reads)
        local x = start(reads)
        for _ = 1, 3 do
          x = W * x
          for _ = 1, reads do
            x:value()
          end
        end
      end
      assert.equal(3, steps_of("matmul", function() dgl.map(range(4), call) end))
    end)

    it("reads of nodes that fusion would leave out, or has", function()
      for _, first in ipairs { "inner", "outer" } do
        local function call(i)
          local inner = start(i):exp()
          local outer = inner:tanh()
          local _ = first == "outer" and outer:value()
          assert.near(math.exp(i), inner:value():get(1), 1e-2)
        end
        assert.equal(first == "inner" and 1 or 2, steps_of("exp", function() dgl.map(range(6), call) end))
      end
    end)

    it("every kind of read, also inside layers and pcall", function()
      local crf, softmax = dgl.nn.crf(model, { tags = 4 }), dgl.nn.standard_softmax(model, { input = 4, classes = 3 })
      local rnn = dgl.nn.rnn(model, { input = 4, hidden = 2 })
      for name, reader in pairs {
        scalar = function(x) return x[1]:scalar() end,
        forward = function(x) return g:forward(x) end,
        pcall = function(x) return assert(pcall(x.value, x)) end,
        viterbi = function(x) return crf:decode { x, x } end,
        sample = function(x) return softmax:sample(x) end,
        detach = function(x) return rnn:start():step(x):detach() end,
      } do
        local function call(i) return reader(start(i):softmax()) end
        assert.equal(1, steps_of("softmax", function() dgl.map(range(5), call) end), name)
      end
    end)
  end)

  it("computes at once where Lua cannot yield, and in the script's own coroutines", function()
    local results = dgl.map({ 1, 2 }, function(i)
      local list = { 3, 1, 2 }
      table.sort(list, function(a, b) return dgl.map({ a, 0 }, read)[1] < read(b) end)
      local text = tostring(setmetatable({}, { __tostring = function() return ("%d"):format(read(i)) end }))
      return { list, text, coroutine.wrap(function() coroutine.yield(read(i), "own") end)() }
    end)
    assert.same({ { { 1, 2, 3 }, "1", 1, "own" }, { { 1, 2, 3 }, "2", 2, "own" } }, results)
    assert.same({ 1, 2 }, coroutine.wrap(dgl.map)({ 1, 2 }, read))
  end)

  it("reads the expressions of a suspended graph", function()
    local old = dgl.input(7) * 2
    local _ <close> = dgl.graph { nested = true }
    assert.same({ 15, 16 }, dgl.map({ 1, 2 }, function(i) return old:scalar() + read(i) end))
  end)

  it("draws the same dropout in every kind of graph", function()
    local function run(options)
      dgl.graph(options)
      dgl.seed(8)
      return dgl.map(range(3), function(i)
        local inner = dgl.ones(16):dropout(0.5) * 2
        inner:tanh():value()
        if i == 1 then inner:value() end
        return inner:dropout(0.5):value():flat()
      end)
    end
    for _, options in ipairs { { autobatch = false }, { immediate = true }, { check_validity = true } } do
      assert.same(run {}, run(options))
    end
  end)

  describe("after an error", function()
    local function explode(i)
      if read(i) == 2 then error "boom" end
      return read(i)
    end

    it("names the item and keeps the call's traceback", function()
      local function outer(i) return (explode(i)) end
      local _, message = pcall(dgl.map, { 1, 3, 2, 2 }, outer)
      assert.matches("^[^\n]*map_spec.lua:%d+: boom %(item 3 of dgl.map%)\nitem 3's stack traceback:", message)
      assert.matches("'explode'", message, 1, true)
      _, message = pcall(dgl.map, { { 1 }, { 2, 1 } }, function(list) return dgl.map(list, explode) end)
      assert.matches("boom (item 1 of dgl.map) (item 2 of dgl.map)\n", message, 1, true)
    end)

    it("raises an error object as it is", function()
      local object = {}
      assert.equal(object, select(2, pcall(dgl.map, { 1 }, function() error(object) end)))
    end)

    it("closes every call, nested ones too, and leaves all usable", function()
      local closed = {}
      local function call(i)
        local _ <close> = setmetatable({}, { __close = function() closed[i] = true end })
        return explode(i)
      end
      assert.has_error(function()
        dgl.map({ { 1, 3 }, { 2, 4 } }, function(list) dgl.map(list, call) end)
      end)
      assert.same({ true, true, true, true }, closed)
      dgl.graph()
      assert.same({ 1, 3 }, dgl.map({ 1, 3 }, explode))
    end)

    it("blames the call whose value cannot be computed", function()
      local picky = dgl.define_op {
        name = "picky",
        shape = function(shape) return shape end,
        forward = function(x) return x:get(1) ~= 2 and x or error "not two" end,
      }
      local _, message = pcall(dgl.map, range(3), function(i) return picky(dgl.input(i)):scalar() end)
      assert.matches("not two (item 2 of dgl.map)", message, 1, true)
    end)

    it("goes on if the call catches it", function()
      local function call(i) return (pcall(dgl.map, { i, 5 }, explode)) end
      assert.same({ true, false, true }, dgl.map(range(3), call))
    end)
  end)

  it("refuses what would change the graph or the parameters under the other calls", function()
    local trainer, shared, before = dgl.trainer.sgd(model), dgl.input(1), W:value():flat()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    model:save(path)
    g:checkpoint()
    for _, action in ipairs {
      function() dgl.graph() end,
      function() dgl.graph { nested = true } end,
      function() g:clear() end,
      function() g:close() end,
      function() g:checkpoint() end,
      function() g:revert() end,
      function() W:sum_elems():backward() end,
      function() trainer:update() end,
      function() W:set(0) end,
      function() model:load(path) end,
      function() model:parameter(3) end,
      function() shared:set(2) end,
    } do
      for _, call in ipairs { action, function() coroutine.wrap(action)() end } do
        assert.matches("^[^(]*dgl.map[^\n]*item 1", (select(2, pcall(dgl.map, { 1 }, call))))
      end
    end
    assert.same(before, W:value():flat())
    assert.equal(1, #model:parameters())
    assert.equal(1, shared:scalar())
    g:revert()
  end)

  it("refuses other arguments, and a yield of the call's own", function()
    expect.error("map: expected a list, got 3", function() dgl.map(3, read) end)
    expect.error("got a table with other keys", function() dgl.map({ a = 1 }, read) end)
    expect.error("map: expected a function, got nil", function() dgl.map {} end)
    expect.error("the call for item 1 yielded", function() dgl.map({ 1 }, coroutine.yield) end)
  end)

  describe("guards shared state:", function()
    local PRELUDE = [[
      local read = ...
      local total, list, stats, box, sums = 0, {}, { total = 0, losses = {}, n = 0 }, { 0 }, {}
      local function helper(i) total = total + read(i) end
      local Meter = {}
      Meter.__index = Meter
      function Meter:add(i) self.sum = self.sum + read(i) end
      local meter = setmetatable({ sum = 0 }, Meter)
      global_list = {}
      local groups, key = { { total = 0 }, { total = 0 } }, function(i) return i %% 2 + 1 end
      local count = 0
      local actions = { function(i) count = count + read(i) end, function(i) tally = (tally or 0) + read(i) end }
      return function(i) %s end]]

    local function call_of(body)
      return assert(
        load(
          PRELUDE:format(body),
          "=case",
          "t",
          { table = table, math = math, pcall = pcall, setmetatable = setmetatable }
        )
      )(read)
    end

    for body, message in pairs {
      ["total = total + read(i)"] = 'assigned to "total"',
      ["list[#list + 1] = read(i)"] = 'changed the length of the list "list"',
      ["table.insert(list, read(i))"] = 'changed the length of the list "list"',
      ["helper(i)"] = 'assigned to "total"',
      ["(function() total = total + read(i) end)()"] = 'assigned to "total"',
      ["scratch = i; read(i); return scratch"] = 'assigned to "scratch"',
      ["global_list[#global_list + 1] = read(i)"] = 'changed the length of the list "global_list"',
      ["stats.total = stats.total + read(i)"] = 'assigned to "stats.total"',
      ["stats.losses[#stats.losses + 1] = read(i)"] = 'changed the length of the list "losses"',
      ["box[1] = box[1] + read(i)"] = 'assigned to "box"',
      ["meter:add(i)"] = 'assigned to "meter.sum"',
      ["local k = 'k' .. i % 2; sums[k] = (sums[k] or 0) + read(i)"] = 'added to entries of "sums"',
      ["groups[i % 2 + 1].total = groups[i % 2 + 1].total * 0.5 + read(i)"] = 'assigned to "total" at case:12',
      ["groups[key(i)].most = math.max(groups[key(i)].most or 0, 1) + read(i)"] = 'assigned to "most"',
      ["local g = groups[key(i)]; g.total = math.max(g.total, read(i))"] = 'assigned to "total"',
      ["local g = groups[key(i)]; g[#g + 1] = read(i)"] = "assigned to an entry of a table",
      ["local g = groups[key(i)]\nlocal old = g.total\npcall(read, i)\ng.total = old + 1"] = '"total" at case:14',
      ["local g = groups[key(i)]; for _ = 2, i do read(i) end\ng.total = g.total + read(i) + read(i) + read(i)"] = '"total"',
      ["actions[i // i](i)"] = 'assigned to "count" at case:11',
      ["actions[i // i + 1](i)"] = 'assigned to "tally" at case:11',
    } do
      it(body, function()
        expect.error(message, function() dgl.map(range(3), call_of(body)) end)
        expect.error("return the result instead", function() dgl.map(range(3), call_of(body)) end)
        assert.has_no.errors(function() dgl.map({ 1 }, call_of(body)) end)
      end)
    end

    it("but lets each call add to the entry of its own number", function()
      local sums = { 10, 20, 30 }
      local function add(item, i) sums[i] = sums[i] + read(item) end
      dgl.map(range(3), add)
      assert.same({ 10 + read(1), 20 + read(2), 30 + read(3) }, sums)
      expect.error("assigned to an entry of a table", function()
        dgl.map(range(2), function() dgl.map({ 1 }, add) end)
      end)
    end)

    it("also among the items, unless each is a call's own", function()
      local function add(item) item.sum = item.sum + read(1) end
      local shared = { sum = 0 }
      dgl.map({ shared, { sum = 0 } }, add)
      assert.equal(1, shared.sum)
      expect.error('assigned to "sum" at spec/map_spec.lua', function() dgl.map({ shared, shared }, add) end)
      expect.error('assigned to "sum"', function()
        dgl.map({ shared, shared }, function(item) dgl.map({ item }, add) end)
      end)
    end)

    it("also through dgl.infer", function()
      assert.error_matches(function() dgl.infer(range(3), call_of "helper(i)") end, 'assigned to "total"', 1, true)
    end)

    it("allows what cannot lose an update", function()
      for _, body in ipairs {
        "total = total + i; list[#list + 1] = i",
        "if i == 3 then total = total + read(i) end",
        "read(i); stats.n = stats.n + 1",
        "local value = read(i); stats.total = stats.total + value",
        "sums['k' .. i] = 2 * read(i)",
        "local g = groups[key(i)]; g.cache = g.cache or read(i)",
        "local g = groups[key(i)]; local value = read(i); g.total = g.total + value; g[#g + 1] = value",
        "local g = groups[key(i)]; g.total = read(i) + g.total",
        "groups[key(i)].total = stats.n + read(i)",
        "if i < 3 then groups[i].total = groups[i].total + read(i) end",
        "local own = { total = 0 }; own.total = own.total + read(i); own[#own + 1] = read(i); return stats.total",
      } do
        assert.has_no.errors(function() dgl.map(range(3), call_of(body)) end, body)
      end
      local vocab, nan = dgl.vocab(), 0 / 0
      assert.same({ 1, 2 }, dgl.map({ "a", "b" }, function(word) return read(nan) and vocab:id(word) end))
    end)
  end)
end)
