---Bracketed trees: `(label word)` or `(label child child ...)`, laid out over lines in any way.
local split_brackets = require("dgl.core").internal.split_brackets

---A leaf has a word, and a branch has children.
---@class dgl.data.Tree
---@field label string
---@field word? string
---@field children? dgl.data.Tree[]

---@param source dgl.data.Source
---@return fun(): dgl.data.Tree?
return function(source)
  local tokens, taken = {}, 0 -- of the current line
  -- The nodes that await their ")": lists instead of recursion, so that any depth fits.
  local labels, words, children, depth = {}, {}, {}, 0
  local first_line

  local function fail(cause)
    source:fail(first_line == source.number and cause or ("%s, in the tree from line %d"):format(cause, first_line))
  end

  local function begin_node()
    if depth == 0 then first_line = source.number end
    if words[depth] then fail(('"(" follows the word "%s"; expected ")"'):format(words[depth])) end
    depth = depth + 1
    labels[depth], words[depth], children[depth] = false, false, false
  end

  local function add_text(text)
    if depth == 0 then source:fail(('"%s" is outside any tree'):format(text)) end
    if words[depth] or children[depth] then fail(('unexpected "%s": a node has one word, or children'):format(text)) end
    local list = labels[depth] and words or labels
    list[depth] = text
  end

  ---@return dgl.data.Tree? root if this ended a whole tree
  local function end_node()
    if depth == 0 then source:fail '")" has no matching "("' end
    local label, word, below = labels[depth], words[depth], children[depth]
    depth = depth - 1
    if not label then
      -- The Penn Treebank wraps each tree in a bare pair of brackets.
      if depth == 0 and below and #below == 1 then return below[1] end
      fail "a node has no label"
    end
    if not word and not below then fail(('the node "%s" has no word or children'):format(label)) end
    local node = word and { label = label, word = word } or { label = label, children = below }
    if depth == 0 then return node end
    local siblings = children[depth] or { nil, nil } -- with room for the usual two
    children[depth], siblings[#siblings + 1] = siblings, node
  end

  return function()
    while true do
      taken = taken + 1
      local token = tokens[taken]
      if token == "(" then
        begin_node()
      elseif token == ")" then
        local root = end_node()
        if root then return root end
      elseif token then
        add_text(token)
      else
        local line = source:line()
        if not line then
          return depth > 0 and source:fail('the tree that starts here lacks a ")"', first_line) or nil
        end
        tokens, taken = split_brackets(line), 0
      end
    end
  end
end
