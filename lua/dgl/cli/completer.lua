---What Tab does in the REPL.

local DEEPEST_CLASS = 16 -- a chain of __index may be a loop

---Adds the keys of a value, and those that it inherits.
---@param keys table<any, true>
local function add_keys(keys, value)
  for _ = 1, DEEPEST_CLASS do
    if type(value) == "table" then
      for key in pairs(value) do
        keys[key] = true
      end
    end
    local index = rawget(debug.getmetatable(value) or {}, "__index")
    if type(value) == "userdata" and type(index) == "function" then
      index = select(2, debug.getupvalue(index, 2)) -- where the binding keeps an object's methods
    end
    if type(index) ~= "table" then return end
    value = index
  end
end

---@param scope dgl.cli.Scope
---@param path string what comes before the name: "", `dgl.nn.` or `x:`
---@param start string of the name
---@return string[] sorted
local function names_after(scope, path, start)
  local keys, names = {}, {}
  if path == "" then
    add_keys(keys, scope.variables)
    add_keys(keys, _G)
  else
    add_keys(keys, (scope:find(path:sub(1, -2))))
  end
  for key in pairs(keys) do
    local fits = type(key) == "string" and key:find(start == "" and "^%a[%w_]*$" or "^" .. start .. "[%w_]*$")
    if fits and (not path:find ":$" or type((scope:find(path .. key))) == "function") then names[#names + 1] = key end
  end
  table.sort(names)
  return names
end

local function common_start(a, b)
  while b:sub(1, #a) ~= a do
    a = a:sub(1, -2)
  end
  return a
end

---@param names string[]
---@param width integer
local function in_columns(names, width)
  local each = 0
  for _, name in ipairs(names) do
    each = math.max(each, #name + 2)
  end
  local rows, lines = math.ceil(#names / math.max(1, width // each)), {}
  for i, name in ipairs(names) do
    local row = (i - 1) % rows + 1
    lines[row] = (lines[row] or "") .. name .. (" "):rep(i + rows <= #names and each - #name or 0)
  end
  return table.concat(lines, "\n")
end

---@param scope dgl.cli.Scope
---@return dgl.host.Completer
return function(scope)
  return function(typed, width)
    if typed:find "^%s*$" then return "  " end -- pasted code may be indented with tabs
    local path, start = typed:match("[%w_.:]*$"):gsub("^.*%.%.", ""):match "^(.-)([%w_]*)$"
    local names = path .. start ~= "" and names_after(scope, path, start) or {}
    if not names[1] then return nil end
    local shared = common_start(names[1], names[#names])
    if #shared > #start or not names[2] then return shared:sub(#start + 1) end
    return nil, in_columns(names, width)
  end
end
