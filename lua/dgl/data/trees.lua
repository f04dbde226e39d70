---Bracketed trees: `(label word)` or `(label child child ...)`, laid out over lines in any way.

---A leaf has a word, and a branch has children.
---@class dgl.data.Tree
---@field label string
---@field word? string
---@field children? dgl.data.Tree[]

---Gives each bracket (or "") with the text that follows it (or ""), across lines.
---@param source dgl.data.Source
---@return fun(): string?, string
local function scanner(source)
  local matches = function() end ---@type fun(): string?, string?
  return function()
    local bracket, text = matches()
    while not bracket do
      local line = source:line()
      if not line then return nil, "" end
      matches = line:gmatch "[ \t]*([()]?)([^ \t()]*)"
      bracket, text = matches()
    end
    return bracket, text or ""
  end
end

---@param source dgl.data.Source
---@return fun(): dgl.data.Tree?
return function(source)
  local scan = scanner(source)
  local open = {} -- the nodes that await their ")": a list instead of recursion, so that any depth fits
  local first_line

  local function fail(cause)
    source:fail(first_line == source.number and cause or ("%s, in the tree from line %d"):format(cause, first_line))
  end

  local function begin_node()
    if #open == 0 then first_line = source.number end
    local parent = open[#open]
    if parent and parent.word then fail(('"(" follows the word "%s"; expected ")"'):format(parent.word)) end
    open[#open + 1] = {}
  end

  local function add_text(text)
    local node = open[#open]
    if not node then source:fail(('"%s" is outside any tree'):format(text)) end
    if node.word or node.children then fail(('unexpected "%s": a node has one word, or children'):format(text)) end
    node[node.label and "word" or "label"] = text
  end

  ---@return dgl.data.Tree? root if this ended a whole tree
  local function end_node()
    local node = table.remove(open) or source:fail '")" has no matching "("'
    local parent = open[#open]
    if not node.label then
      -- The Penn Treebank wraps each tree in a bare pair of brackets.
      if not parent and node.children and #node.children == 1 then return node.children[1] end
      fail "a node has no label"
    end
    if not node.word and not node.children then fail(('the node "%s" has no word or children'):format(node.label)) end
    if not parent then return node end
    parent.children = parent.children or {}
    table.insert(parent.children, node)
  end

  return function()
    for bracket, text in scan do
      if bracket == "(" then begin_node() end
      local root = bracket == ")" and end_node()
      if text ~= "" then add_text(text) end
      if root then return root end
    end
    if #open > 0 then source:fail('the tree that starts here lacks a ")"', first_line) end
  end
end
