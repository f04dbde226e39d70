---Columns separated by tabs, such as a word and its translation. A column may hold spaces.
local internal = require("dgl.core").internal

local function column_names(options)
  internal.check_options("data.pairs", options, { "columns" })
  local names = options and options.columns
  local good = names == nil or internal.is_list(names) and #names >= 2
  for _, name in ipairs(good and names or {}) do
    good = good and type(name) == "string"
  end
  if not good then internal.raise "data.pairs: columns must be a list of two or more names" end
  return names
end

---@param source dgl.data.Source
---@param options? { columns?: string[] }
---@return fun(): table?
return function(source, options)
  local names = column_names(options)
  local expected = names and #names
  return function()
    local columns = source:columns()
    if not columns then return nil end
    expected = expected or math.max(#columns, 2)
    if #columns ~= expected then
      source:fail(("expected %d columns with tabs between, got %d"):format(expected, #columns))
    end
    if not names then return columns end
    local item = {}
    for i, name in ipairs(names) do
      item[name] = columns[i]
    end
    return item
  end
end
