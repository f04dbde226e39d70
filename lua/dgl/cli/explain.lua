---`?name` in the REPL. An operation's help is in its row; any other function's is the comment above its definition.
local dgl = require "dgl"
local help = require "dgl.help"
local has_host, host = pcall(require, "dgl.host")

local sources = has_host and host.sources() or {}

local INTRODUCTION = [[
Type Lua, and the value of an expression is shown. dgl is loaded, and locals last.
  ?name    help on a function: ?tanh, ?dgl.graph, ?model:lookup, ?dgl.nn.lstm
  Tab      completes a name
  Ctrl-R   searches the history
  Ctrl-C   cancels the line or the computation
  Ctrl-D   leaves]]

---@param chunk_name string
---@return string[]
local function lines_of(chunk_name)
  local text, lines = sources[chunk_name], {}
  if not text then
    local file <close> = chunk_name:find "^@" and io.open(chunk_name:sub(2)) or nil
    text = file and file:read "a" or ""
  end
  for line in text:gmatch "([^\n]*)\n?" do
    lines[#lines + 1] = line
  end
  return lines
end

---The fields of an annotated class, and of those that it extends.
---@param class string
---@param into string[]
local function add_fields(class, into)
  local pattern = "@class " .. class:gsub("%.", "%%.") .. "%f[:\n]([^\n]*)(.-)\n[^-]"
  for _, text in pairs(sources) do
    local parents, block = text:match(pattern)
    if block then
      for parent in parents:gmatch "[%w.]+" do
        add_fields(parent, into)
      end
      for field in block:gmatch "@field ([^\n]*)" do
        into[#into + 1] = "    " .. field
      end
    end
  end
end

---@param name string
---@param lines string[]
---@param at integer the line where the function is defined
---@return string?
local function definition(name, lines, at)
  local parameters = lines[at] and lines[at]:match "function[^(]*(%b())"
  if not parameters then return nil end
  local first, shown = at, { name .. parameters }
  while lines[first - 1] and lines[first - 1]:find "^%s*%-%-" do
    first = first - 1
  end
  for i = first, at - 1 do
    shown[#shown + 1] = "  " .. lines[i]:gsub("^%s*%-+ ?", ""):gsub("^@param ", ""):gsub("^@return", "returns")
    local options = lines[i]:match "@param %S+ (dgl%.[%w.]*Options)"
    if options then add_fields(options, shown) end
  end
  return table.concat(shown, "\n")
end

---A layer is declared as a field of dgl.nn, whose type names its options.
---@param name string
---@return string?
local function layer(name)
  local options = (sources["@dgl/nn/init.lua"] or ""):match("@field " .. name .. " fun[^\n]-(dgl%.[%w.]*Options)")
  if not options then return nil end
  local about = sources[("@dgl/nn/%s.lua"):format(name)]:match "^%-*(.-)\n[^-]"
  local shown = { ("dgl.nn.%s(model, options)"):format(name), "  " .. about:gsub("\n%-+", "\n  "), "  options" }
  add_fields(options, shown)
  return table.concat(shown, "\n")
end

---The classes in lua/types/ whose methods a userdata has.
local CLASSES = { Expression = { "Expression", "Operand" }, Parameter = { "Parameter", "Lookup", "Operand" } }

---@param name string as lua/types/ declares it, such as `dgl.graph` or `Model:save`
---@return string?
local function declaration(name)
  local start = "function " .. name .. "("
  for chunk_name, text in pairs(sources) do
    local at = chunk_name:find "^@types/" and text:find(start, 1, true)
    if at then return definition(name, lines_of(chunk_name), select(2, text:sub(1, at):gsub("\n", "")) + 1) end
  end
end

---@param object userdata
---@param name string
---@return string?
local function method(object, name)
  local class = tostring(getmetatable(object)):match "^dgl%.(%a+)" or "Expression"
  for _, each in ipairs(CLASSES[class] or { class }) do
    local text = declaration(each .. ":" .. name)
    if text then return text end
  end
end

---@param topic string
---@param scope dgl.cli.Scope
---@return string?
local function explain(topic, scope)
  if topic == "" then return INTRODUCTION end
  local name = topic:match "^[%w_.:]-([%w_]+)$"
  if not name then return nil end
  local value, owner = scope:find(topic)
  if type(value) ~= "function" then return not topic:find "^dgl%." and explain("dgl." .. topic, scope) or nil end
  local info = debug.getinfo(value, "S")
  if info.what ~= "C" then
    return owner == dgl.nn and layer(name) or definition(topic, lines_of(info.source), info.linedefined)
  end
  if type(owner) == "userdata" then return method(owner, name) or help.of(name) end
  if value == rawget(dgl, name) then return help.of(name) or declaration("dgl." .. name) end
  return declaration(topic) or not owner and explain("dgl." .. topic, scope) or nil
end

return explain
