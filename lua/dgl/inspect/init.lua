---The methods for looking at a graph: `dot`, `plot`, `dump` and `profile`.
local dgl = require "dgl.core"
local graphviz = require "dgl.inspect.graphviz"
local nodes = require "dgl.inspect.nodes"
local profile = require "dgl.inspect.profile"

local internal = dgl.internal
local inspect = { ancestors = nodes.ancestors }

local function checked(what, result, message) return result or internal.raise(("%s: %s"):format(what, message)) end

local function write(what, target, text)
  local file = type(target) == "string" and checked(what, io.open(target, "w")) or target
  local written, message = file:write(text)
  local flushed, later = (file == target and file.flush or file.close)(file)
  checked(what, written and flushed, ("%s: %s"):format(target, message or later))
end

---@param g dgl.Graph
---@return string
function inspect.dot(g)
  local list, details = nodes.of(g, "dot")
  return graphviz.equations(list, dgl.configure().profiling > 0 and details or nil)
end

---The Graphviz text goes to the path if that ends in `.dot` or `.gv`, and otherwise beside the picture.
---@param g dgl.Graph
---@param path string
---@param options? { fold?: boolean }
function inspect.plot(g, path, options)
  checked("plot", type(path) == "string" and not path:find "\0", "the path must be a string without NUL bytes")
  internal.check_options("plot", options, { "fold" })
  checked("plot", type(options and options.fold or false) == "boolean", "fold must be true or false")
  local source, list = (path:find "%.dot$" or path:find "%.gv$") and path or path .. ".dot", nodes.of(g, "plot")
  local command = source ~= path and graphviz.command("plot", source, path)
  write("plot", source, graphviz.network(options and options.fold and nodes.fold(list) or list))
  if command then graphviz.render("plot", command) end
end

-- The result of one of an expression's methods, or nil if it has none. Ctrl-C still stops the script.
local function attempt(e, method)
  local done, result = pcall(e[method], e)
  if not done and tostring(result):find "interrupted!?$" then error(result, 0) end
  return done and result or nil
end

---@param g dgl.Graph
---@return string
function inspect.profile(g)
  local all = internal.nodes(g, "profile")
  if all[1] then attempt(all[#all].expression, "value") end -- what cannot run is left out
  return profile(g)
end

local function validity(tensor)
  for _, value in ipairs(tensor:flat()) do
    if value - value ~= 0 then return "invalid" end
  end
  return "valid"
end

-- A matrix for each batch element and each index past the second, with nothing left out.
local function in_full(tensor)
  local flat, shape, lines = tensor:flat(), tensor:shape(), { "" }
  local rows, columns = shape[1], shape[2] or 1
  for start = 0, #flat - 1, rows * columns do
    if start > 0 then lines[#lines + 1] = "" end
    for i = 1, rows do
      local row = {}
      for j = 1, columns do
        row[j] = ("%.7g"):format(flat[start + i + (j - 1) * rows]):gsub(",", ".")
      end
      lines[#lines + 1] = table.concat(row, " ")
    end
  end
  return table.concat(lines, "\n")
end

---@param g dgl.Graph
---@param options? { file?: string|file*, values?: boolean, gradients?: boolean, nan_check_only?: boolean }
function inspect.dump(g, options)
  internal.check_options("dump", options, { "file", "values", "gradients", "nan_check_only" })
  options = options or {}
  for name, value in pairs(options) do
    local good = type(value) == "boolean"
    if name == "file" then
      good = type(value) == "string" and not value:find "\0" or io.type(value --[[@as file*]]) == "file"
    end
    checked("dump", good, name .. (name == "file" and " must be a path or an open file" or " must be true or false"))
  end
  local show, lines = options.nan_check_only and validity or in_full, {}
  for i, node in ipairs((select(2, nodes.of(g, "dump")))) do
    local e = node.expression
    lines[#lines + 1] = "Node " .. i
    if options.values ~= false then lines[#lines + 1] = "Value: " .. show(e:value()) end
    if options.gradients ~= false then
      local gradient = attempt(e, "gradient")
      lines[#lines + 1] = "Gradient: " .. (gradient and show(gradient) or "(not computed)")
    end
  end
  write(
    "dump",
    options.file or io.stdout,
    (lines[1] and table.concat(lines, "\n") or "(Computation graph is empty)") .. "\n"
  )
end

return inspect
