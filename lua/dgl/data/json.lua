---Reading settings and vocabularies that other programs keep as JSON.
local from_json = require("dgl.core").internal.files.from_json
local open = require("dgl.data.source").open

---The file's one object or array, with `false` for `null`.
---@param path string
---@return table
return function(path)
  local source <close> = open("data.json", path)
  local lines = {}
  for line in source.line, source do
    lines[#lines + 1] = line
  end
  local value, reason, line = from_json(table.concat(lines, "\n"))
  if not value then
    source:fail(reason --[[@as string]], line)
  end
  return value --[[@as table]]
end
