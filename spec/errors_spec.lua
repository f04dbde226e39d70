local expect = require "spec.support.expect"
local internal = require("dgl.core").internal

-- A function with this body that looks as if it came from one of dgl's own modules.
local function library_function(body)
  local source = debug.getinfo(require("dgl").vocab, "S").source
  return assert(load(body, source, "t", { internal = internal, pcall = pcall }))
end

describe("an error", function()
  it("blames the script, not dgl's own modules or C", function()
    local fail = library_function 'local _, message = pcall(internal.raise, "100% wrong"); return message'
    local message, line = fail(), debug.getinfo(1, "l").currentline
    assert.equal(("%s:%d: 100%% wrong"):format(debug.getinfo(1, "S").short_src, line), message)
  end)

  it("has no position where no script is running", function()
    local thread = coroutine.create(library_function 'internal.raise "alone"')
    assert.same({ false, "alone" }, { coroutine.resume(thread) })
  end)

  it("shortens a long string between characters", function()
    local options = { ["a" .. ("é"):rep(100)] = true }
    expect.error('é..."; there are none', function() internal.check_options("f", options, {}) end)
  end)
end)

describe("a table of options", function()
  local known = { "clip", "learning_rate", "layers", "hidden" }

  it("may be absent, or hold known names", function()
    assert.has_no.errors(function() internal.check_options("f", nil, known) end)
    assert.has_no.errors(function() internal.check_options("f", { clip = false, hidden = 3 }, known) end)
  end)

  it("names the nearest known option for a slip or an abbreviation", function()
    for given, meant in pairs { hiden = "hidden", Clip = "clip", num_layers = "layers", lrate = "learning_rate" } do
      local text = ('f: unknown option "%s"; did you mean "%s"?'):format(given, meant)
      expect.error(text, function() internal.check_options("f", { [given] = 1 }, known) end)
    end
  end)

  it("is a table with names for keys", function()
    expect.error("f: the options must be a table, got 0.1", function() internal.check_options("f", 0.1, known) end)
    expect.error(
      "f: options have names, but one has the key 1",
      function() internal.check_options("f", { 2 }, known) end
    )
  end)
end)
