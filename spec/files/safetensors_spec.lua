local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local json = require "dkjson"
local models = require "spec.support.models"
local sample, values, pack, foreign = models.sample, models.values, models.pack, models.foreign

local function saved(model, options)
  local folder <close> = files.temporary_folder()
  model:save(folder.path .. "/model", options)
  return models.read(folder.path .. "/model")
end

describe("a safetensors file", function()
  before_each(function()
    dgl.seed(1)
    dgl.graph()
  end)

  it("is row-major, with a lookup's entries first", function()
    local model = dgl.model()
    model:parameter({ 2, 3 }, { name = "W", init = { { 1, 2, 3 }, { 4, 5, 6 } } })
    model:lookup(
      2,
      { 2, 2 },
      { name = "E", init = dgl.init.entries { { { 7, 8 }, { 9, 10 } }, { { 11, 12 }, { 13, 14 } } } }
    )
    local bytes = saved(model)
    local header, data = models.split(bytes)
    assert.same({ dtype = "F32", shape = { 2, 3 }, data_offsets = { 0, 24 } }, header["/W"])
    assert.equal(pack("f", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14), data)
    assert.equal("lookup", header.__metadata__["dgl.kind:/E"])
    assert.equal(0, (#bytes - #data) % 8)
  end)

  it("keeps that order in tensors that move in several pieces #slow", function()
    for _, shape in ipairs { { 1100, 1001 }, { 2, 3, 400000 }, { 2, 1100000 } } do
      local model = dgl.model()
      local t = model:parameter(shape, { name = "W" }):value()
      local bytes = saved(model)
      local _, data = models.split(bytes)
      local loaded = dgl.load_string(bytes):get("/W"):value()
      for _ = 1, 500 do
        local index, position = {}, 0
        for d, size in ipairs(shape) do
          index[d] = math.random(size)
          position = position * size + index[d] - 1
        end
        assert.equal(t:get(table.unpack(index)), (string.unpack("<f", data, 4 * position + 1)))
        assert.equal(t:get(table.unpack(index)), loaded:get(table.unpack(index)))
      end
    end
  end)

  it("is saved and loaded without a second copy #cpu", function()
    local folder <close> = files.temporary_folder()
    local model, path = dgl.model(), folder.path .. "/model"
    model:parameter({ 2048, 4096 }, { init = 1 })
    collectgarbage()
    finally(function() dgl.configure { memory_limit = 0 } end)
    dgl.configure { memory_limit = dgl.memory().used + 9 }
    assert.has_no.errors(function()
      model:save(path)
      model:load(path)
    end)
  end)

  it("names what is missing and what is extra", function()
    local bytes, other = saved((sample())), dgl.model()
    other:parameter({ 2, 3 }, { name = "V" })
    local message = "missing from the file: /V; in the file but not in the model: /W, /E, /enc/_0, /enc/_1"
    expect.error(message, function() other:load_string(bytes) end)
  end)

  it("gives a sub-collection its own part", function()
    local model, encoder = sample()
    local _, other = sample(0)
    other:load_string(saved(model))
    assert.same(values(encoder), values(other))
  end)

  it("lists its contents, even those that cannot be loaded", function()
    local folder <close> = files.temporary_folder()
    local model = dgl.model()
    model:lookup(5, 3, { name = "E" })
    model:sub("a"):parameter({ 2, 4 }, { name = "W" })
    assert.same({ ["/E"] = { 3, 5 }, ["/a/W"] = { 2, 4 } }, dgl.contents(folder:write("ours", saved(model))))
    local mask = string.pack("<s8", '{"mask":{"dtype":"BOOL","shape":[1,2],"data_offsets":[0,2]}}') .. "\1\0"
    assert.same({ ["/mask"] = { 1, 2 } }, dgl.contents(folder:write("theirs", mask)))
  end)

  it("holds an empty model", function() assert.same({}, dgl.load_string(saved(dgl.model())):parameters()) end)

  it("holds the graph that it was given", function()
    local model = sample()
    local bytes = saved(model, { graph = dgl.tanh(model:get "/W" * dgl.input { 1, 2, 3 }) })
    local nodes = json.decode(models.split(bytes).__metadata__["dgl.graph"])
    assert.equal(4, #nodes)
    assert.same({ operation = "tanh", arguments = { 3 }, shape = { 2 }, batch = 1 }, nodes[4])
    assert.same(values(model), values(dgl.load_string(bytes)))
  end)

  it("gives an error or the right values with any byte changed", function()
    local model = sample()
    local bytes, wanted = saved(model), values(model)
    for at = 1, #bytes do
      for _, step in ipairs { 1, 32, 128, 255 } do
        local changed = bytes:sub(1, at - 1) .. string.char((bytes:byte(at) + step) % 256) .. bytes:sub(at + 1)
        local done, result = pcall(dgl.load_string, changed)
        if done then
          assert.same(wanted, values(result))
        elseif not result:find "load_string: the string" then
          error(result)
        end
      end
    end
  end)

  it("has a checksum that covers names, shapes and kinds, but not the layout", function()
    local bytes = saved((sample()))
    local function edited(edit)
      local header, data = models.split(bytes)
      edit(header, header.__metadata__)
      return models.join(header, data)
    end
    assert.equal(4, #dgl.load_string(edited(function(_, metadata) metadata.format = "pt" end)):parameters())
    for _, edit in ipairs {
      function(header) header["/W"].shape = { 3, 2 } end,
      function(header)
        header["/V"], header["/W"] = header["/W"], nil
      end,
      function(_, metadata) metadata["dgl.kind:/E"] = "parameter" end,
      function(_, metadata) metadata["dgl.checksum"] = nil end,
    } do
      expect.error("its checksum does not match", function() dgl.load_string(edited(edit)) end)
    end
  end)

  it("is refused if its version is a later one", function()
    local bytes = saved((sample())):gsub('"dgl.version":"1"', '"dgl.version":"2"')
    expect.error("format version 2", function() dgl.load_string(bytes) end)
  end)

  describe("from another program", function()
    it("may hold four types of float, and scalars", function()
      local model = dgl.load_string(
        foreign(
          { "layer.weight", "F32", { 2, 2 }, pack("f", 1, 2, 3, 4) },
          { "half", "F16", { 5 }, pack("I2", 0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00) },
          { "a/brain", "BF16", { 2 }, pack("I2", 0x3f80, 0xc020) },
          { "double", "F64", {}, pack("d", 0.25) }
        )
      )
      assert.same({
        ["/layer.weight"] = { 1, 3, 2, 4 },
        ["/half"] = { 1, -2.5, 2 ^ -24, 65504, -math.huge },
        ["/a/brain"] = { 1, -2.5 },
        ["/double"] = { 0.25 },
      }, values(model))
    end)

    it("may have any text as metadata, or null", function()
      for _, metadata in ipairs { '{"note":"\\u0000\\ud83d\\ude00"}', "null" } do
        assert.same({}, dgl.load_string(models.join('{"__metadata__":' .. metadata .. "}  ", "")):parameters())
      end
    end)

    it("fills a lookup from [count, size]", function()
      local model = dgl.model()
      local E = model:lookup(3, 2, { name = "E" })
      model:load_string(foreign { "E", "F32", { 3, 2 }, pack("f", 1, 2, 3, 4, 5, 6) })
      assert.same({ 3, 4 }, E[2]:value():flat())
    end)

    it("is not taken for DyNet's when its length starts with the byte #", function()
      local header = '{"x":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
      header = header .. (" "):rep(256 + ("#"):byte() - #header)
      assert.same({ ["/x"] = { 5 } }, values(dgl.load_string(models.join(header, pack("f", 5)))))
    end)

    it("changes nothing if a double is too large", function()
      local model = dgl.model()
      model:parameter(1, { name = "a", init = 7 })
      model:parameter(1, { name = "b", init = 7 })
      local bytes = foreign({ "a", "F64", { 1 }, pack("d", 1) }, { "b", "F64", { 1 }, pack("d", 1e300) })
      expect.error("/b: 1e+300 is too large for a float32", function() model:load_string(bytes) end)
      assert.same({ ["/a"] = { 7 }, ["/b"] = { 7 } }, values(model))
    end)

    it("is checked against its own size before anything is allocated", function()
      local one = pack("f", 1)
      local function with(shape, offsets)
        return models.join({ x = { dtype = "F32", shape = shape, data_offsets = offsets } }, one)
      end
      for message, bytes in pairs {
        ["does not fit its 4 bytes"] = with({ 0x100000000, 0x100000000, 1 }, { 0, 4 }),
        ["cut short"] = with({ 1000000000 }, { 0, 4000000000 }),
        ["needs a dtype, a shape and data_offsets"] = with({ -1, -1 }, { 0, 4 }),
        ["leaves a gap or overlaps"] = with({ 1 }, { 4, 8 }) .. one,
        ["4 bytes follow the last tensor"] = with({ 1 }, { 0, 4 }) .. one,
        ["the metadata n is not a string"] = models.join('{"__metadata__":{"n":1}}', ""),
        ["duplicate object key"] = models.join('{"x":1,"x":2}', ""),
        ["two tensors are named /x"] = foreign({ "x", "F32", { 1 }, one }, { "/x", "F32", { 1 }, one }),
        ["/ids holds I32 values"] = foreign { "ids", "I32", { 1 }, one },
        ["no parameter can have the shape of /x, {0, 3}"] = foreign { "x", "F32", { 0, 3 }, "" },
        ['no parameter can have the name "/a b"'] = foreign { "a b", "F32", { 1 }, one },
      } do
        expect.error(message, function() dgl.load_string(bytes) end)
      end
    end)
  end)
end)
