local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local models = require "spec.support.models"
local resumable = require "spec.support.resumable"
local svd = require "dgl.tools.svd"

local SIGMA = { 8, 4, 2, 1, 0.5, 0.5 }

-- A reflection, which is orthogonal.
local function reflection(size)
  local v, norm = {}, 0
  for i = 1, size do
    v[i] = math.random() - 0.5
    norm = norm + v[i] ^ 2
  end
  return function(i, j) return (i == j and 1 or 0) - 2 * v[i] * v[j] / norm end
end

-- The flat values of a matrix whose singular values are SIGMA.
local function matrix(m, n)
  local u, v, flat = reflection(m), reflection(n), {}
  for j = 1, n do
    for i = 1, m do
      local sum = 0
      for k, sigma in ipairs(SIGMA) do
        sum = sum + u(i, k) * sigma * v(j, k)
      end
      flat[#flat + 1] = sum
    end
  end
  return flat
end

local function squared_distance(a, b)
  local sum = 0
  for i, value in ipairs(a) do
    sum = sum + (value - (b and b[i] or 0)) ^ 2
  end
  return sum
end

local function names(results)
  local list = {}
  for i, result in ipairs(results) do
    list[i] = result.name
  end
  return list
end

describe("svd", function()
  local folder, path, output, model
  before_each(function()
    dgl.seed(1)
    math.randomseed(1)
    dgl.graph()
    folder = files.temporary_folder()
    path, output = folder.path .. "/model", folder.path .. "/small"
    model = dgl.model()
    model:parameter({ 9, 6 }, { name = "W1", init = matrix(9, 6) })
    model:parameter({ 6, 7 }, { name = "W12", init = matrix(6, 7) })
    model:parameter({ 4, 1 }, { name = "column" })
    model:parameter({ 2, 3, 2 }, { name = "cube" })
    model:parameter(3, { name = "b" })
    model:lookup(5, 4, { name = "E" })
    model:save(path)
  end)
  after_each(function() folder:remove() end)

  for _, case in ipairs {
    { 0.4, 1, 1 },
    { 0.5, 1, 2 },
    { 0.8, 1, 3 },
    { 0.8, 2, 4 },
    { 0.9, 3, 6 },
    { 0.4, 8, 6 },
    { 1, 1, 6 },
  } do
    local ratio, size, rank = table.unpack(case)
    it(("gives rank %d, and the error of what it drops, at %g aligned to %d"):format(rank, ratio, size), function()
      local results = svd(path, { name_regex = "W.*", keep_ratio = ratio, aligned_size = size, output = output })
      local small, kept = dgl.load(output), 0
      for k = 1, rank do
        kept = kept + SIGMA[k]
      end
      assert.same({ "/W1", "/W12" }, names(results))
      for _, result in ipairs(results) do
        local W, original = small:get(result.name), model:get(result.name):value():flat()
        assert.equal(rank, result.rank)
        assert.near(
          squared_distance { table.unpack(SIGMA, rank + 1) },
          squared_distance(original, W:value():flat()),
          1e-3
        )
        for _, factor in ipairs { W:factors() } do
          assert.near(kept, squared_distance(factor:value():flat()), 1e-3)
        end
      end
    end)
  end

  it("matches whole names with or without the slash, and only reports without an output", function()
    local lines = {}
    local function report(line) lines[#lines + 1] = line end
    local wanted = { { name = "/W1", rows = 9, columns = 6, ratio = 0.4, rank = 1, percent = 100 * 15 / 54 } }
    assert.same(wanted, svd(path, { name_regex = "W|W1", aligned_size = 1, report = report }))
    assert.same({ "/W1 {9, 6}: ratio 0.4, rank 1, 27.8% of its size" }, lines)
    assert.same({ "/W12" }, names(svd(path, { name_regex = "/W[0-9]{2}" })))
  end)

  it("lets the first line of a config that matches decide", function()
    local config = folder:write("config", "W12\t0.8\r\n\n  .*  0.5\nW1 1\n")
    local results = svd(path, { config = config, aligned_size = 1 })
    assert.same({ 2, 3 }, { results[1].rank, results[2].rank })
  end)

  for _, format in ipairs(models.FORMATS) do
    it("copies all but plain matrices from " .. format, function()
      model:save(path, { format = format })
      svd(path, { name_regex = "W1", output = output })
      local wanted = models.values(model)
      wanted["/W1"] = dgl.load(output):get("/W1"):value():flat()
      assert.same({ "/W12" }, names(svd(output, { name_regex = ".*", output = output })))
      model:load(output)
      local got = models.values(model)
      wanted["/W12"], got["/W12"] = nil, nil
      assert.same(wanted, got)
    end)
  end

  it("keeps another program's types, names and metadata", function()
    local steps, W = models.pack("i8", 7), models.pack("d", 1, 2, 2, 4)
    local header = '{"__metadata__":{"format":"pt"},"steps":{"dtype":"I64","shape":[],"data_offsets":[0,8]},'
      .. '"W":{"dtype":"F64","shape":[2,2],"data_offsets":[8,40]}}'
    svd(folder:write("foreign", models.join(header, steps .. W)), { name_regex = ".*", output = output })
    local tensors, data = models.split(models.read(output))
    assert.same({ "pt", "I64", steps }, { tensors.__metadata__.format, tensors.steps.dtype, data:sub(1, 8) })
    assert.matches('"shape":%[%]', models.read(output))
    local p = dgl.model():parameter { 2, 2 }
    p:load(output, "W")
    expect.close({ 1, 2, 2, 4 }, p:value())
  end)

  for _, format in ipairs(models.FORMATS) do
    it("holds no more than one of the tensors that it copies from " .. format, function()
      for _ = 1, 8 do
        model:parameter(format == "dynet" and 20000 or 200000, { init = 1 })
      end
      model:save(path, { format = format })
      local function held()
        collectgarbage()
        return collectgarbage "count" / 1024 + dgl.memory().used
      end
      local before, most, write = held(), 0, getmetatable(io.stdout).__index.write
      finally(function() getmetatable(io.stdout).__index.write = write end)
      getmetatable(io.stdout).__index.write = function(...)
        most = math.max(most, held() - before)
        return write(...)
      end
      svd(path, { name_regex = "W1", output = output })
      assert.is_true(most < (format == "dynet" and 0.3 or 3), most)
    end)
  end

  it("drops from a checkpoint the state of the matrices that it factors, and no other", function()
    local run, critic = resumable.start { seed = 1 }, resumable.train_to(resumable.start { seed = 2 }, 2)
    resumable.add_gradient(resumable.train_to(run, 2))
    run.critic, run.other = critic.model, critic.trainer
    dgl.checkpoint.save(path, run)
    svd(path, { name_regex = "/W", output = output })
    local before, after = models.split(models.read(path)), models.split(models.read(output))
    local dropped = {}
    for name in pairs(before) do
      dropped[name] = after[name] == nil or nil
    end
    assert.same({ ["/W"] = true, ["/W#gradient"] = true, ["trainer:/W#m"] = true, ["trainer:/W#v"] = true }, dropped)
    expect.error("load its model too", function() dgl.checkpoint.load(output, { trainer = run.trainer }) end)
    assert.equal(4, resumable.train_to(dgl.checkpoint.load(output, run), 4).step)
  end)

  it("names the cause of bad input, and writes nothing", function()
    local function refuses(text, options, from)
      options.output = output
      expect.error(text, function() svd(from or path, options) end)
      assert.is_nil(io.open(output))
    end
    refuses("absent: No such file", { name_regex = "W1" }, folder.path .. "/absent")
    refuses("absent", { config = folder.path .. "/absent" })
    refuses("exactly one of", {})
    refuses("exactly one of", { name_regex = "W1", config = path })
    refuses('bad regex "W("', { name_regex = "W(" })
    refuses("at most 1, got 0", { name_regex = "W1", keep_ratio = 0 })
    refuses("at most 1, got 1.5", { name_regex = "W1", keep_ratio = 1.5 })
    refuses("from 1, got 0", { name_regex = "W1", aligned_size = 0 })
    refuses("config:2: expected the 2 tokens", { config = folder:write("config", "W1 0.4\nW12\n") })
    refuses("config:1: the keep ratio", { config = folder:write("config", "W1 half\n") })
    refuses("config:1: bad regex", { config = folder:write("config", "[ 0.4\n") })
    refuses("nothing was factored", { name_regex = "b|E|cube|column|W" })
    model:get("/W12"):set(math.huge)
    model:save(path)
    refuses("/W12: cannot decompose", { name_regex = "W.*" })
  end)
end)
