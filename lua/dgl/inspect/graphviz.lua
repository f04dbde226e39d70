---Nodes in Graphviz's language, and pictures of them.
local internal = require("dgl.core").internal
local shape_text = require("dgl.inspect.nodes").shape_text

local graphviz = {}

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["&"] = "&amp;" }

local function quoted(text)
  return '"' .. text:gsub('[%c"\\&]', function(c) return ESCAPES[c] or "?" end) .. '"'
end

---@param nodes dgl.inspect.Node[]
---@param header string
---@param describe fun(node: dgl.inspect.Node, i: integer): string, string? the label, and more attributes
---@param footer? string
local function digraph(nodes, header, describe, footer)
  local lines = { "digraph G {", header }
  for i, node in ipairs(nodes) do
    local label, style = describe(node, i)
    lines[#lines + 1] = ("  N%d [label=%s%s];"):format(i, quoted(label), style and ", " .. style or "")
    for _, argument in ipairs(node.arguments) do
      lines[#lines + 1] = ("  N%d -> N%d;"):format(argument, i)
    end
  end
  return ("%s\n%s}\n"):format(table.concat(lines, "\n"), footer or "")
end

local INFIX = { add = " + ", subtract = " - ", matmul = " * ", cdiv = " / " }

local function call_text(node)
  local arguments = { not node.arguments[1] and node.name or nil }
  for _, argument in ipairs(node.arguments) do
    arguments[#arguments + 1] = "v" .. argument
  end
  if #arguments == 2 and INFIX[node.operation] then return table.concat(arguments, INFIX[node.operation]) end
  return arguments[1] and ("%s(%s)"):format(node.operation, table.concat(arguments, ", ")) or node.operation
end

---One equation a node.
---@param nodes dgl.inspect.Node[]
---@param details? dgl.core.Node[] to show the memory of each
---@return string
function graphviz.equations(nodes, details)
  return digraph(nodes, "  rankdir=LR;\n  nodesep=.05;", function(node, i)
    local memory = details and (" (%.2f KiB)"):format(details[i].bytes / 1024) or ""
    return ("v%d = %s %s%s"):format(i, call_text(node), shape_text(node.shape), memory)
  end)
end

local STYLES = {
  parameter = 'shape=box, style="filled,rounded", fillcolor=grey',
  input = "shape=ellipse, color=red",
  result = "shape=doublecircle, color=red",
  other = "shape=ellipse, color=blue",
}

---Inputs at the bottom, and the last node on top.
---@param nodes dgl.inspect.Node[]
---@return string
function graphviz.network(nodes)
  local ranks = {}
  for i, node in ipairs(nodes) do
    if i == #nodes or node.operation == "input" then
      ranks[#ranks + 1] = ("  { rank=%s; N%d; }\n"):format(i == #nodes and "sink" or "source", i)
    end
  end
  local function describe(node, i)
    local style = i == #nodes and STYLES.result or STYLES[node.operation] or STYLES.other
    return ("%s %s\n%s"):format(node.name or "v" .. i, shape_text(node.shape), node.operation), style
  end
  return digraph(nodes, "  rankdir=BT;", describe, table.concat(ranks))
end

local function as_operand(path) return path:find "^%-" and "./" .. path or path end

---Has Graphviz's `dot` draw a file of its language, in the format of the picture's extension.
---@param source string
---@param picture string
---@return boolean? succeeded, string? message
function graphviz.render(source, picture)
  local format = picture:match "%.(%w+)$"
  if not format then return nil, picture .. " has no extension, such as .png or .svg, to give its format" end
  local ran, how, code = internal.spawn("dot", "-T" .. format:lower(), as_operand(source), "-o" .. as_operand(picture))
  if how ~= "exit" and how ~= "signal" then return nil, ("cannot run %s; is Graphviz installed?"):format(how) end
  return ran, ("dot could not draw %s (%s %d)"):format(source, how, code)
end

return graphviz
