---The REPL's results, as a person wants to read them.
local WIDTH, MOST_ENTRIES, MOST_PARAMETERS, DEEPEST = 80, 40, 60, 3

local function with_commas(n) return (tostring(n):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", "")) end

---@param model dgl.Model
---@return string
local function model_table(model)
  local parameters, rows, widths = model:parameters(), {}, { 0, 0, 0 }
  if not parameters[1] then return tostring(model) end
  for i, p in ipairs(table.move(parameters, 1, MOST_PARAMETERS, 1, {})) do
    local shape, size = p:shape(), 1
    for _, length in ipairs(shape) do
      size = size * length
    end
    local notes = (p:is_lookup() and "  lookup" or "") .. (p:is_updated() and "" or "  frozen")
    rows[i] = { p:name(), tostring(shape), with_commas(size), notes }
  end
  if #parameters > #rows then rows[#rows + 1] = { ("(%d more)"):format(#parameters - #rows), "", "", "" } end
  rows[#rows + 1] = { "total", "", with_commas(model:count()), "" }
  for _, row in ipairs(rows) do
    for column, width in ipairs(widths) do
      widths[column] = math.max(width, #row[column])
    end
  end
  local lines = { tostring(model) }
  for _, row in ipairs(rows) do
    local function gap(column) return (" "):rep(widths[column] - #row[column]) end
    lines[#lines + 1] = "  " .. row[1] .. gap(1) .. "  " .. row[2] .. gap(2) .. "  " .. gap(3) .. row[3] .. row[4]
  end
  return table.concat(lines, "\n")
end

local function has_own_text(value) return rawget(debug.getmetatable(value) or {}, "__tostring") ~= nil end

local function is_layer(value)
  return type(value) == "table" and rawget(value, "what") and getmetatable(rawget(value, "model")) == "dgl.Model"
end

---The list's positions, then the other keys in order.
---@return any[] keys
---@return integer listed how many are positions
local function keys_of(t)
  local keys, listed = {}, 0
  while rawget(t, listed + 1) ~= nil do
    listed = listed + 1
    keys[listed] = listed
  end
  local others = {}
  for key in next, t do
    if math.type(key) ~= "integer" or key < 1 or key > listed then others[#others + 1] = key end
  end
  table.sort(others, function(a, b)
    if type(a) ~= type(b) then return type(a) < type(b) end
    return (type(a) == "string" or type(a) == "number") and a < b
  end)
  return table.move(others, 1, #others, listed + 1, keys), listed
end

---A value as it looks inside a table. Nothing is computed.
---@param depth integer
---@param open table<table, true?> the tables that hold it
---@return string
local function nested(value, depth, open)
  if type(value) == "string" then return (("%q"):format(value):gsub("\n", "n")) end
  if getmetatable(value) == "dgl.Tensor" then return "tensor " .. tostring(value:shape()) end
  if type(value) ~= "table" or has_own_text(value) then return tostring(value) end
  if is_layer(value) then return value.what .. " layer" end
  if next(value) == nil then return "{}" end
  if open[value] or depth == DEEPEST then return "{...}" end

  open[value] = true
  local keys, listed = keys_of(value)
  local entries = {}
  for i = 1, math.min(#keys, MOST_ENTRIES) do
    local key = keys[i]
    local is_name = type(key) == "string" and key:find "^[%a_][%w_]*$"
    local label = i <= listed and "" or (is_name and key or "[" .. nested(key, DEEPEST, open) .. "]") .. " = "
    entries[i] = label .. nested(rawget(value, key), depth + 1, open)
  end
  if #keys > #entries then entries[#entries + 1] = ("... (%d more)"):format(#keys - #entries) end
  open[value] = nil

  local line = "{ " .. table.concat(entries, ", ") .. " }"
  local is_plain_list = listed == #keys and not line:find("{", 2)
  if is_plain_list or #line + 2 * depth <= WIDTH and not line:find "\n" then return line end
  return "{\n  " .. table.concat(entries, ",\n"):gsub("\n", "\n  ") .. "\n}"
end

---@return string
local function show_one(value)
  if type(value) == "string" or getmetatable(value) == "dgl.Tensor" then return tostring(value) end
  if getmetatable(value) == "dgl.Model" then return model_table(value) end
  if is_layer(value) then return value.what .. " layer: " .. model_table(value.model) end
  local text = nested(value, 0, {})
  local has_values = getmetatable(value) == "dgl.Parameter" or type(value) == "userdata" and text:find "^expression {"
  return has_values and text .. tostring(value:value()):match ":.*" or text
end

---On one line, as `print` would put them, unless one of them needs several.
---@param ... any
---@return string
return function(...)
  local texts, separator = table.pack(...), "\t"
  for i = 1, texts.n do
    texts[i] = show_one(texts[i])
    if texts[i]:find "\n" then separator = "\n" end
  end
  return table.concat(texts, separator)
end
