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

local function label_of(node, i)
  local times = (node.count or 1) > 1 and " × " .. node.count or ""
  return ("%s %s\n%s%s"):format(node.name or ("v" .. i), shape_text(node.shape), node.operation, times)
end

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
    return label_of(node, i), style
  end
  return digraph(nodes, "  rankdir=BT;", describe, table.concat(ranks))
end

---Parameters, in a frame for each collection.
---@param parameters dgl.inspect.Node[]
---@return string
function graphviz.collections(parameters)
  local function frame_of(frames, name)
    if not frames[name] then
      frames[name] = { name = name }
      table.insert(frame_of(frames, name:match "^(.*/)[^/]*/$"), frames[name])
    end
    return frames[name]
  end
  local frames, lines = { ["/"] = {} }, {}
  for i, p in ipairs(parameters) do
    table.insert(frame_of(frames, p.name:match "^.*/"), i)
  end
  local function write(frame)
    for _, member in ipairs(frame) do
      local is_frame = type(member) == "table"
      lines[#lines + 1] = is_frame and ("  subgraph cluster%d { label=%s;\n"):format(#lines, quoted(member.name))
        or ("  N%d;\n"):format(member)
      if is_frame then
        write(member)
        lines[#lines + 1] = "  }\n"
      end
    end
  end
  write(frames["/"])
  return digraph(
    parameters,
    "  rankdir=LR;",
    function(p, i) return label_of(p, i), STYLES.parameter end,
    table.concat(lines)
  )
end

-- Splits at white space. Single or double quotes group.
local function words_of(text)
  local words, at = {}, text:find "%S"
  while at do
    local word = ""
    while text:find("^%S", at) do
      local quote = text:match("^['\"]", at)
      local part, after = text:match(quote and ("^.([^%s]*)%s()"):format(quote, quote) or "^([^%s'\"]+)()", at)
      if not part then return nil end
      word, at = word .. part, after
    end
    words[#words + 1], at = word, text:find("%S", at)
  end
  return words
end

local function as_operand(path) return path:find "^%-" and "./" .. path or path end

---The words of the command that draws a picture. The paths go in after it is split, so they stay single words.
---@param what string
---@param source string
---@param picture string
---@param template? string with `<IN>` and `<OUT>`; by default `dot`, in the format of the picture's extension
---@return string[]
function graphviz.command(what, source, picture, template)
  local function need(condition, problem) return condition or internal.raise(("%s: %s"):format(what, problem)) end
  local format = template
    or need(picture:match "%.(%w+)$", picture .. " has no extension, such as .png, to give its format")
  template = template or ("dot -T%s <IN> -o<OUT>"):format(format:lower())
  need(template:find "<IN>" and template:find "<OUT>", "render_cmd must hold both <IN> and <OUT>")
  local words = need(words_of(template), "render_cmd has a quote that is not closed")
  for i, word in ipairs(words) do
    words[i] = word:gsub("<%u+>", { ["<IN>"] = as_operand(source), ["<OUT>"] = as_operand(picture) })
  end
  return words
end

---@param what string
---@param command string[]
function graphviz.render(what, command)
  local ran, how, code = internal.spawn(table.unpack(command))
  if ran then return end
  local started = how == "exit" or how == "signal"
  internal.raise(
    started and ("%s: %s failed (%s %d)"):format(what, command[1], how, code) or ("%s: cannot run %s"):format(what, how)
  )
end

return graphviz
