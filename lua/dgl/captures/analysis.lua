---Analyses of the script's functions, which are made once for all closures of the same code.
local bytecode = require "dgl.captures.bytecode"

local LIBRARY = debug.getinfo(1, "S").source:match "^(.*)captures.analysis%.lua$"
local MOST_CODES <const> = 4096

---Returns a table that gives a function's analysis, or false for a C function or one of dgl's own.
---@generic T
---@param analyse fun(p: dgl.captures.Prototype, info: debuginfo): T
---@param with_lines? boolean
---@return table<function, T|false>
return function(analyse, with_lines)
  local by_code, codes = {}, 0

  local function of_code(f)
    local info = debug.getinfo(f, "Su")
    if info.what == "C" or info.source:sub(1, #LIBRARY) == LIBRARY then return false end
    local dump = string.dump(f, not with_lines)
    if by_code[dump] == nil then
      codes = codes % MOST_CODES + 1
      if codes == 1 then by_code = {} end
      by_code[dump] = analyse(bytecode.parse(dump), info)
    end
    return by_code[dump]
  end

  local function of_closure(known, f)
    local result = of_code(f)
    known[f] = result
    return result
  end

  return setmetatable({}, { __mode = "k", __index = of_closure })
end
