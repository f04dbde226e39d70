local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local models = require "spec.support.models"
local process = require "spec.support.process"
local under_comma = require "spec.support.locale"
local values, read = models.values, models.read

local TEXT = table.concat({
  "#Parameter# /W {2,3} 97 ZERO_GRAD",
  "+1.00000000e+00 +2.00000000e+00 +3.00000000e+00 +4.00000000e+00 +5.00000000e+00 -5.00000000e-01 ",
  "#Parameter# /enc/_0 {2} 66 FULL_GRAD",
  "+0.00000000e+00 +2.50000000e-01 ",
  "+1.00000000e+00 +1.00000000e+00 ",
  "#LookupParameter# /E {1,2} 33 ZERO_GRAD",
  "+1.00000001e-01 +7.00000000e+00 ",
  "",
}, "\n")

describe("DyNet's text format", function()
  local folder, path
  before_each(function()
    dgl.graph()
    folder = files.temporary_folder()
    path = folder.path .. "/model"
  end)
  after_each(function() folder:remove() end)

  it("is written byte for byte, parameters before lookups", function()
    local model = dgl.model()
    model:lookup(2, 1, { name = "E", init = dgl.init.entries { { 0.1 }, { 7 } } })
    model:parameter({ 2, 3 }, { name = "W", init = { 1, 2, 3, 4, 5, -0.5 } })
    dgl.sum_elems(model:sub("enc"):parameter(2, { init = { 0, 0.25 } })):backward()
    model:save(path, { format = "dynet" })
    assert.equal(TEXT, read(path))
  end)

  it("gives gradients, and zeroes those that it lacks", function()
    local model = dgl.load_string(TEXT)
    dgl.sum_elems(model:get "/W"):backward()
    model:load_string(TEXT)
    assert.same({ 1, 1 }, model:get("/enc/_0"):gradient():flat())
    assert.near(math.sqrt(2), model:gradient_norm(), 1e-6)
  end)

  it("holds the gradient of a batched lookup until the next update", function()
    local model = dgl.model()
    local E, trainer = model:lookup(3, 1, { name = "E" }), dgl.trainer.sgd(model)
    dgl.sum_batches(E[{ 1, 2 }]):backward()
    trainer:update()
    model:save(path, { format = "dynet" })
    assert.matches("ZERO_GRAD", read(path))
    dgl.graph()
    dgl.sum_batches(E[{ 3, 3 }]):backward()
    model:save(path, { format = "dynet" })
    assert.same({ 0, 0, 2 }, dgl.load(path):get("/E"):gradient():flat())
  end)

  it("reads CRLF, a byte-order mark, DyNet's short infinities, and old headers without a mark", function()
    assert.same(values(dgl.load_string(TEXT)), values(dgl.load_string("\u{FEFF}" .. TEXT:gsub("\n", "\r\n"))))
    local p = dgl.load_string("#Parameter# /x {2} 66\n+inf -inf \n3 4\n"):get "/x"
    assert.same({ math.huge, -math.huge }, p:value():flat())
    assert.same({ 3, 4 }, p:gradient():flat())
  end)

  it("pads values that are not finite", function()
    local model = dgl.model()
    model:parameter(2, { name = "x" }):set { math.huge, 0 / 0 }
    model:save(path, { format = "dynet" })
    assert.equal(("#Parameter# /x {2} 33 ZERO_GRAD\n%-16s%-16s\n"):format("+inf", "+nan"), read(path))
  end)

  it("matches by position, parameters and lookups apart, when the names differ", function()
    local model = dgl.model()
    local E, W = model:lookup(2, 1), model:parameter { 2, 3 }
    expect.error("too many parameters: 2 for the model's 1", function() model:load_string(TEXT) end)
    model:parameter(2)
    model:load_string(TEXT)
    assert.same({ 7, -0.5 }, { E:value():get(1, 2), W:value():get(2, 3) })
    model:lookup(1, 1)
    expect.error("too few lookups: 1 for the model's 2", function() model:load_string(TEXT) end)
  end)

  it("appends collections under their keys", function()
    local first, second = models.sample(1), models.sample(2)
    first:save(path, { format = "dynet", key = "/x", append = true })
    second:save(path, { format = "dynet", key = "/xy", append = true })
    second:load(path, { key = "/x" })
    assert.same(values(first), values(second))
    assert.same({ 2, 2 }, values(dgl.load(path))["/xy/enc/_0"])
    first:save(path)
    expect.error("nothing can be appended", function() first:save(path, { format = "dynet", append = true }) end)
  end)

  it("loses nothing when several processes append at once #process", function()
    local script = folder:write(
      "append.lua",
      [[
        local model = require("dgl").model()
        model:parameter(100)
        for i = 1, 10 do model:save("model", { format = "dynet", append = true, key = "/" .. arg[1] .. i }) end
      ]]
    )
    local words = { "sh", "-c", '"$@" a & "$@" b & "$@" c; wait', "sh", process.dgl, script }
    assert.equal("", process.run(words, { folder = folder.path }).err)
    assert.equal(30, #dgl.load(path):parameters())
  end)

  it("names the line and the cause of an error, and changes nothing", function()
    local model = dgl.load_string((TEXT:gsub("%+1%.0+e", "+9e")))
    local before = values(model)
    for message, edit in pairs {
      [':6: unknown kind "#Lookup#"'] = { "LookupParameter", "Lookup" },
      [':3: bad shape "{2,}"'] = { "{2}", "{2,}" },
      [':3: unknown gradient mark "FULL"'] = { "FULL_GRAD", "FULL" },
      [":6: expected a header"] = { "/E ", "" },
      [":7: /E: the line has too few values: 1 of 2"] = { "%+7%S*", "" },
      [":7: /E: the line has too many values"] = { "%+7%S*", "7 8" },
      [':7: /E: "7,0" is not a number'] = { "%+7%S*", "7,0" },
      [":7: /E: 1e+60 is too large"] = { "%+7%S*", "1e60" },
      [":2: /W: the line has too few values for 2000000000"] = { "{2,3}", "{2,1000000000}" },
      [":7: the file is cut short"] = { "0 \n$", "" },
    } do
      folder:write("model", (TEXT:gsub(edit[1], edit[2])))
      expect.error(path .. message, function() model:load(path) end)
      assert.same(before, values(model))
    end
  end)

  it("is the same in every locale #process", function()
    local output = under_comma(([[
      require("dgl").load_string(%q):save(%q, { format = "dynet" })
    ]]):format(TEXT, path))
    if not output then return pending "this machine cannot compile a locale" end
    assert.equal("", output)
    assert.equal(TEXT, read(path))
  end)
end)
