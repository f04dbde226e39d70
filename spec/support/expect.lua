-- Assertions about errors and numbers, and objects to try them on.
local assert = require "luassert"
local dgl = require "dgl"

local expect = {}

---Asserts that `action` raises an error which holds `text` and blames one of the lines of `action` itself.
function expect.error(text, action)
  local ok, message = pcall(action)
  assert.is_false(ok, "expected an error with: " .. text)
  assert.matches(text, message, 1, true)
  local file, line = message:match "^(.-):(%d+): "
  local where = debug.getinfo(action, "S")
  assert.equal(where.short_src, file, message)
  assert.is_true(where.linedefined <= tonumber(line) and tonumber(line) <= where.lastlinedefined, message)
end

---Asserts that a tensor or a flat list holds the numbers of `want`.
function expect.close(want, got, tolerance)
  got = type(got) == "table" and got or got:flat()
  assert.equal(#want, #got)
  for i, value in ipairs(want) do
    assert.near(value, got[i], tolerance or 1e-5, "at element " .. i)
  end
end

---Asserts that two tensors agree, to a share of the largest number. luassert would take most of a spec's time.
function expect.agree(want, got, tolerance, what)
  want, got = want:flat(), got:flat()
  local largest = 1
  for _, value in ipairs(want) do
    largest = math.max(largest, math.abs(value))
  end
  for i = 1, math.max(#want, #got) do
    local close = math.abs(want[i] - got[i]) <= tolerance * largest
    if not close then error(("%s, element %d: expected %.7g, got %.7g"):format(what, i, want[i], got[i])) end
  end
end

---The object that `make` returns, brought back to life after its finalizer has run.
function expect.collected(make)
  local found
  coroutine.wrap(function()
    setmetatable({ make() }, { __gc = function(holder) found = holder[1] end })
  end)()
  dgl.graph()
  collectgarbage()
  return assert(found)
end

---The engine's megabytes once garbage and spare memory are gone, as they are after an allocation has failed.
function expect.memory_needed()
  dgl.configure { memory_limit = 1e-6 }
  assert.is_false(pcall(dgl.model))
  dgl.configure { memory_limit = 0 }
  return dgl.memory().used
end

return expect
