---A graph's nodes as the script made them, without those that operations and blocks are made of.
local internal = require("dgl.core").internal

local nodes = {}

---Plain data, so that a model file can hold it.
---@class dgl.inspect.Node
---@field operation string
---@field arguments integer[] positions in the same list
---@field shape dgl.Shape
---@field count? integer how many nodes it stands for, once folded
---@field name? string a parameter's, or that of the table which a lookup reads

---The nearest nodes behind this one that have a number, and the name of a hidden table among them.
local function visible_arguments(all, node, number)
  local found, name, seen, through = {}, node.name, {}, { node }
  for _, at in ipairs(through) do
    for _, id in ipairs(at.arguments) do
      if number[id] and (at == node or not seen[id]) then found[#found + 1] = number[id] end
      if not number[id] and not seen[id] then through[#through + 1] = all[id] end
      seen[id], name = true, name or at.operation == "lookup" and all[id].name or nil
    end
  end
  return found, name
end

---@param g dgl.Graph
---@param what string for messages
---@return dgl.inspect.Node[] nodes in order of creation
---@return dgl.core.Node[] details of each
---@return table<integer, integer> positions by the engine's own
function nodes.of(g, what)
  local all, list, details, number = internal.nodes(g, what), {}, {}, {}
  for id, node in ipairs(all) do
    if not node.hidden then
      local arguments, name = visible_arguments(all, node, number)
      number[id] = #list + 1
      list[#list + 1] = { operation = node.operation, arguments = arguments, shape = node.shape, name = name }
      details[#list] = node
    end
  end
  return list, details, number
end

---An expression, last, and the nodes that it depends on.
---@param e dgl.Expression
---@return dgl.inspect.Node[]
function nodes.ancestors(e)
  local g, id = internal.graph_of(e, "graph")
  local list, _, number = nodes.of(g, "graph")
  local needed, kept, renumbered = { [number[id]] = true }, {}, {}
  for i = number[id], 1, -1 do
    for _, argument in ipairs(needed[i] and list[i].arguments or {}) do
      needed[argument] = true
    end
  end
  for i, node in ipairs(list) do
    if needed[i] then
      kept[#kept + 1], renumbered[i] = node, #kept + 1
      for k, argument in ipairs(node.arguments) do
        node.arguments[k] = renumbered[argument]
      end
    end
  end
  return kept
end

---@param shape dgl.Shape
---@return string
function nodes.shape_text(shape)
  return ("{%s%s}"):format(table.concat(shape, ","), (shape.batch or 1) > 1 and ",batch=" .. shape.batch or "")
end

-- A node's own part of what makes it a repeat: its operation, and the parameters that it names or uses.
local function role_of(list, node)
  local parts = { node.operation, node.name }
  for _, argument in ipairs(node.arguments) do
    parts[#parts + 1] = list[argument].operation == "parameter" and list[argument].name or nil
  end
  return table.concat(parts, " ")
end

---One node for all that have the same role and shape, and operands of the same roles. A recurrence becomes a cycle,
---however long the sequence. The last node stays last, and alone.
---@param list dgl.inspect.Node[]
---@return dgl.inspect.Node[]
function nodes.fold(list)
  local folded, place_of_key, place, roles, linked = {}, {}, {}, {}, {}
  for i, node in ipairs(list) do
    roles[i] = role_of(list, node)
    local parts, seen = { roles[i], nodes.shape_text(node.shape), i == #list and "last" or "" }, {}
    for _, argument in ipairs(node.arguments) do
      parts[#parts + 1], seen[roles[argument]] = not seen[roles[argument]] and roles[argument] or nil, true
    end
    local key = table.concat(parts, "\n")
    if not place_of_key[key] then
      place_of_key[key] = #folded + 1
      folded[#folded + 1] =
        { operation = node.operation, name = node.name, shape = node.shape, arguments = {}, count = 0 }
    end
    place[i] = place_of_key[key]
    local one = folded[place[i]]
    one.count = one.count + 1
    for _, argument in ipairs(node.arguments) do
      local edge = place[argument] .. ">" .. place[i]
      one.arguments[#one.arguments + 1], linked[edge] = not linked[edge] and place[argument] or nil, true
    end
  end
  return folded
end

return nodes
