---Tells blocks how a function that they can reach may depend on more than its arguments; see src/bind/describe.h.
local core = require "dgl.core"
local usage_of = require "dgl.captures.usage"

-- math.random is among them, because a block sees for itself whether a trace drew from it.
local LIBRARIES = { "math", "string", "table", "utf8", "dgl", "dgl.core" }
local BASIC = "assert error getmetatable ipairs next pairs pcall rawequal rawget rawlen rawset select setmetatable "
  .. "tonumber tostring type xpcall"

local function binding_of(f) return select(2, debug.getupvalue(f, 1)) end

local function add_constants(known)
  for _, name in ipairs(LIBRARIES) do
    local library = require(name)
    known[library] = true
    for _, value in next, name:find "^dgl" and {} or library do
      if type(value) == "function" and not usage_of(value) then known[value] = true end
    end
  end
  for name in BASIC:gmatch "%S+" do
    if not usage_of(_G[name]) then known[_G[name]] = true end
  end
  known[core.clock] = false
end

---@param known table
---@param f function
---@return table|boolean
local function classify(known, f)
  if not known[require "dgl"] then add_constants(known) end
  if known[f] == nil then
    local usage = usage_of(f)
    known[f] = usage and usage.fields or debug.getinfo(f, "S").what ~= "C" or binding_of(f) == binding_of(core.input)
  end
  return known[f]
end

return { classify = classify }
