local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local models = require "spec.support.models"
local process = require "spec.support.process"
local sample, values, read = models.sample, models.values, models.read

for _, format in ipairs(models.FORMATS) do
  describe("a model saved as " .. format, function()
    local folder, path, model, encoder
    before_each(function()
      dgl.seed(1)
      dgl.graph()
      folder = files.temporary_folder()
      path = folder.path .. "/model"
      model, encoder = sample()
      model:save(path, { format = format })
    end)
    after_each(function() folder:remove() end)

    it("loads from a file or a string, into a model or as a new one", function()
      local from_file, from_string = sample(0), sample(0)
      from_file:load(path)
      from_string:load_string(read(path))
      for _, loaded in ipairs { from_file, from_string, dgl.load(path), dgl.load_string(read(path)) } do
        assert.same(values(model), values(loaded))
        for _, p in ipairs(model:parameters()) do
          assert.equal(tostring(p), tostring(loaded:get(p:name())))
        end
      end
    end)

    it("loads from a pipe #process", function()
      local code = 'require("dgl").load("/dev/stdin"):save(%q, { format = %q })'
      local words = { "sh", "-c", 'cat | "$@"', "sh", process.dgl, "-e", code:format(path .. 2, format) }
      assert.equal("", process.run(words, { input = read(path) }).err)
      assert.same(values(model), values(dgl.load(path .. 2)))
    end)

    it("is refused if it is overwritten in place while it is open", function()
      local input <close> = require("dgl.files.input").open("load", path)
      folder:write("model", read(path) .. "\n")
      expect.error("the file changed while it was being read", function() input:commit() end)
    end)

    it("draws no random number when it makes a model", function()
      dgl.seed(2)
      local wanted = values((sample()))
      dgl.seed(2)
      dgl.load(path)
      assert.same(wanted, values((sample())))
    end)

    it("keeps every float32, the odd ones too", function()
      local odd = { -0.0, 1e-42, math.huge, -math.huge, 3.4028234e38, 0.1, 1.17549435e-38, 16777215 }
      local p = model:parameter({ 8, 8 }, { name = "odd" })
      local flat = {}
      for i = 1, 64 do
        flat[i] = odd[i % 8 + 1]
      end
      flat[64] = 0 / 0
      p:set(flat)
      model:save(path, { format = format })
      local got = dgl.load(path):get("/odd"):value():flat()
      assert.equal(models.pack("f", table.unpack(flat, 1, 63)), models.pack("f", table.unpack(got, 1, 63)))
      assert.not_equal(got[64], got[64])
    end)

    it("holds the values with their weight decay", function()
      local decaying = sample(2, { weight_decay = 0.1 })
      local trainer = dgl.trainer.sgd(decaying)
      for _ = 1, 3 do
        trainer:update()
      end
      decaying:save(path, { format = format })
      model:load(path)
      assert.near(1.458, model:get("/E"):value():flat()[1], 1e-6)
      assert.same(values(decaying), values(model))
      trainer:update()
      decaying:load(path)
      assert.same(values(model), values(decaying))
    end)

    it("moves between devices", function()
      local on_cpu = sample(0, { device = "CPU" })
      on_cpu:load(path)
      on_cpu:save(path, { format = format })
      assert.same(values(model), values(dgl.load(path)))
      assert.same(values(model), values(dgl.load(path, { device = "CPU" })))
    end)

    it("reaches new nodes, and leaves computed ones readable", function()
      local other = sample(1)
      local W, x = other:get "/W", dgl.input { 1, 0, 0 }
      local before = W * x
      before:value()
      other:load(path)
      assert.same({ 1, 1 }, before:value():flat())
      expect.close({ table.unpack(values(model)["/W"], 1, 2) }, (W * x):value())
    end)

    it("matches by name, and ignores trailing sizes of 1", function()
      local other = dgl.model()
      local sub = other:sub "enc"
      sub:parameter { 2, 1 }
      sub:parameter { 2, 1, 2 }
      other:lookup(4, { 2, 1 }, { name = "E" })
      other:parameter({ 2, 3, 1 }, { name = "W" })
      other:load(path)
      assert.same(values(model), values(other))
    end)

    it("names a shape that differs, and changes nothing", function()
      local other = dgl.model()
      local W = other:parameter({ 2, 3 }, { name = "W", init = 7 })
      other:lookup(4, 2, { name = "E" })
      local sub = other:sub "enc"
      sub:parameter(2)
      sub:parameter(4)
      expect.error(path, function() other:load(path) end)
      expect.error("/enc/_1 has the shape {2, 1, 2} in the file, but {4} in the model", function() other:load(path) end)
      assert.equal(7, W:value():get(1, 1))
    end)

    it("changes nothing when memory runs out", function()
      local other = sample(7)
      collectgarbage()
      finally(function() dgl.configure { memory_limit = 0 } end)
      dgl.configure { memory_limit = expect.memory_needed() }
      expect.error("out of memory", function() other:load(path) end)
      dgl.configure { memory_limit = 0 }
      assert.same(values((sample(7))), values(other))
    end)

    it("gives a part by its key, and takes a key in place of a collection's name", function()
      local part = dgl.load(path, { key = "/enc" })
      assert.same(values(model)["/enc/_1"], values(part)["/_1"])
      expect.error("nothing is under the key /en/", function() part:load(path, { key = "/en" }) end)
      for _, key in ipairs { "/x", false } do
        encoder:save(path, { format = format, key = key or nil })
        assert.same(values(part)["/_0"], values(dgl.load(path))[(key or "/enc") .. "/_0"])
        local _, other = sample(0)
        other:load(path, { key = key or nil })
        assert.same(values(encoder), values(other))
      end
      part:save(path, { format = format })
      local _, other = sample(0)
      other:load(path)
      assert.same(values(encoder), values(other))
    end)

    it("fills one parameter, and no other", function()
      local other = sample(7)
      other:get("/E"):load(path)
      other:parameter(2, { name = "b" }):load(path, "/enc/_0")
      assert.same(values(model)["/E"], values(other)["/E"])
      assert.same(values(model)["/enc/_0"], values(other)["/b"])
      assert.same({ 7, 7 }, values(other)["/enc/_0"])
      expect.error("nothing has the key /enc", function() other:get("/b"):load(path, "/enc") end)
      local plain = other:parameter { 2, 4 }
      expect.error("/E is a lookup in the file, but a parameter in", function() plain:load(path, "/E") end)
    end)

    it("is an error when it is cut at any length", function()
      local bytes, other = read(path), sample(7)
      for length = 0, #bytes - 1 do
        assert.is_false(pcall(other.load_string, other, bytes:sub(1, length)), length)
        local done, part = pcall(dgl.load_string, bytes:sub(1, length)) -- text may end between two records
        for name, flat in pairs(done and values(part) or {}) do
          assert.same(values(model)[name], flat)
        end
      end
      assert.same(values((sample(7))), values(other))
    end)
  end)
end

describe("saving and loading", function()
  it("refuse bad arguments", function()
    local folder <close> = files.temporary_folder()
    local model, path = sample(), folder.path .. "/model"
    expect.error("model:save: the path must be a string, got nil", function() model:save() end)
    expect.error("model:save: expected a model", function() model.save(path) end)
    expect.error("free of NUL bytes", function() model:save(path .. "\0x") end)
    expect.error('did you mean "format"', function() model:save(path, { formt = "dynet" }) end)
    expect.error(
      'format must be "safetensors" or "dynet", got npz',
      function() model:save(path, { format = "npz" }) end
    )
    expect.error('append needs format = "dynet"', function() model:save(path, { append = true }) end)
    expect.error("cannot hold a graph", function() model:save(path, { format = "dynet", graph = dgl.input(1) }) end)
    expect.error("expected an expression", function() model:save(path, { graph = 3 }) end)
    for _, key in ipairs { "/", "x", "/a b", "/a#", "/a//b", 3 } do
      expect.error("key must be a name", function() model:save(path, { key = key }) end)
    end
    expect.error(path .. ": No such file", function() model:load(path) end)
    expect.error("load: " .. folder.path .. ":", function() dgl.load(folder.path) end)
    expect.error("the file is empty", function() dgl.load_string "" end)
    expect.error("neither safetensors nor DyNet's", function() dgl.load_string "return os.exit(1)" end)
  end)
end)
