---Tagged text: a sentence a line, each token written `word|tag`.
local internal = require("dgl.core").internal

---@class dgl.data.Tagged
---@field words string[]
---@field tags string[]

---@param source dgl.data.Source
---@return fun(): dgl.data.Tagged?
return function(source)
  return function()
    local line = source:filled_line()
    if not line then return nil end
    local words, tags = internal.split_tagged(line)
    if not words then source:fail(('token %d, "%s", is not word|tag'):format(tags, internal.split(line)[tags])) end
    return { words = words, tags = tags }
  end
end
