---`dgl plot`: a picture of the graph that a model file holds, or else of its parameters.
local graphviz = require "dgl.inspect.graphviz"
local inputs = require "dgl.files.input"
local internal = require("dgl.core").internal
local nodes = require "dgl.inspect.nodes"
local options = require "dgl.nn.options"
local records = require "dgl.files.records"
local shared = require "dgl.tools.shared"

---@class dgl.tools.PlotOptions
---@field output_dot? string by default the model's path with `.dot` added
---@field output? string a picture
---@field render_cmd? string a command with `<IN>` and `<OUT>`, which no shell sees
---@field fold? boolean draws repeated steps once
---@field report? fun(line: string)

local OPTIONS =
  { output_dot = shared.path(), output = shared.path(), render_cmd = options.string(), fold = options.boolean(false) }
local CROWDED = 200 -- nodes

local function all_whole(list, least, most)
  for _, n in ipairs(type(list) == "table" and list or { false }) do
    if math.type(n) ~= "integer" or n < least or n > most then return false end
  end
  return true
end

local function is_node(node, position)
  return type(node) == "table"
    and type(node.operation) == "string"
    and type(node.name or "") == "string"
    and all_whole(node.arguments, 1, position - 1)
    and all_whole(node.shape, 1, math.maxinteger)
    and all_whole({ node.batch or 1 }, 1, math.maxinteger)
end

---The stored nodes, with each matrix that has been factored since as the product of its factors.
---@param input dgl.files.Input
---@param parameters table<string, dgl.inspect.Node>
---@return dgl.inspect.Node[]
local function stored_graph(input, parameters)
  local stored, list, place = internal.files.from_json(input.metadata["dgl.graph"]), {}, {}
  if type(stored) ~= "table" or not stored[1] then input:fail "the stored graph is damaged" end
  for i, node in
    ipairs(stored --[[@as table]])
  do
    if not is_node(node, i) then input:fail("node %d of the stored graph is damaged", i) end
    node.shape.batch = node.batch
    for k, argument in ipairs(node.arguments) do
      node.arguments[k] = place[argument]
    end
    local name = node.operation == "parameter" and node.name or ""
    if parameters[name .. "#B"] and parameters[name .. "#C"] then
      list[#list + 1], list[#list + 2] = parameters[name .. "#B"], parameters[name .. "#C"]
      node.operation, node.arguments = "matmul", { #list - 1, #list }
    end
    list[#list + 1], place[i] = node, #list + 1
  end
  return list
end

local function drawing_of(path, o)
  local input <close> = inputs.open("plot", path)
  local parameters = {}
  for _, whole in ipairs(records.under(input, "/")) do
    for _, record in ipairs(whole.factors or { whole }) do
      local shape = records.shape_of(record.sizes, record.kind == "lookup")
      table.insert(
        parameters,
        { operation = record.kind or "parameter", name = record.name, shape = shape, arguments = {} }
      )
    end
  end
  if not input.metadata["dgl.graph"] then return graphviz.collections(parameters) end
  local list = stored_graph(input, records.by_name(parameters))
  if #list > CROWDED and not o.fold then
    o.report(("the graph has %d nodes; --fold draws repeated steps once"):format(#list))
  end
  return graphviz.network(o.fold and nodes.fold(list) or list)
end

---@param path string
---@param given? dgl.tools.PlotOptions
return function(path, given)
  local o = shared.read_options("plot", given, OPTIONS)
  inputs.check_path("plot", path)
  if o.render_cmd and not o.output then internal.raise "plot: render_cmd needs output" end
  local source = o.output_dot or path .. ".dot"
  local command = o.output and graphviz.command("plot", source, o.output, o.render_cmd)
  for _, other in ipairs(o.output and { source, path } or {}) do
    shared.check_apart("plot", o.output, other)
  end
  shared.write_all("plot", { { path = source, text = drawing_of(path, o) } }, path)
  if command then
    shared.make_folder_of("plot", o.output)
    graphviz.render("plot", command)
  end
  o.report("wrote " .. source .. (command and " and " .. o.output or ""))
end
