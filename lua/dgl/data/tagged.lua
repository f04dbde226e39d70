---Tagged text: a sentence a line, each token written `word|tag`.

---@class dgl.data.Tagged
---@field words string[]
---@field tags string[]

---@param source dgl.data.Source
---@return fun(): dgl.data.Tagged?
return function(source)
  return function()
    local tokens = source:tokens()
    if not tokens then return nil end
    local words, tags = {}, {}
    for i, token in ipairs(tokens) do
      words[i], tags[i] = token:match "^(.+)|([^|]+)$"
      if not words[i] then source:fail(('token %d, "%s", is not word|tag'):format(i, token)) end
    end
    return { words = words, tags = tags }
  end
end
