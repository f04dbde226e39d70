---The `dgl` command.
local dgl = require "dgl"
local flags = require "dgl.cli.flags"
local run = require "dgl.cli.run"
local cli = {}

---@param code string
---@return boolean succeeded
local function run_code(code)
  local chunk, message = load(code, "=(command line)")
  if not chunk then return run.complain(message) end
  return run.protected(chunk)
end

---@param text string `module`, or `global=module`
---@return boolean succeeded
local function load_module(text)
  local global, module = text:match "^(.-)=(.*)"
  local succeeded, value = run.protected(require, module or text)
  _G[global or text] = value
  return succeeded
end

local preludes = { ["-e"] = run_code, ["-l"] = load_module }

---@param name string
---@return boolean succeeded
local function run_tool(name)
  local finished, succeeded = run.protected(require "dgl.tools.command", name, { table.unpack(arg) })
  return finished and succeeded
end

---@param path string
---@return boolean succeeded
local function run_script(path)
  local chunk, message = loadfile(path ~= "-" and path or nil)
  if not chunk then return run.complain(message) end
  local folder = path:match "^.*/" or "./"
  package.path = ("%s?.lua;%s?/init.lua;%s"):format(folder, folder, package.path)
  return run.protected(chunk, table.unpack(arg))
end

---An error that this raises is a mistake on the command line, which the host prints as it is.
---@param words string[] the command's name at 0, then its arguments
---@param version string
---@return boolean succeeded
function cli.main(words, version)
  local line = flags.parse(words)
  if line.given["--help"] or line.given["--version"] then
    print(line.given["--help"] and flags.help() or version)
    return true
  end
  dgl.seed(dgl.seed()) -- for math.random too, so that the seed which a run reports repeats it
  flags.apply(line.given)
  _G.arg = line.arg

  if line.given["-e"] or line.given["-i"] or not line.script then _G.dgl = dgl end
  for _, flag in ipairs(line.in_order) do
    if preludes[flag.name] and not preludes[flag.name](flag.value) then return false end
  end
  if line.script and not (line.tool and run_tool or run_script)(line.script) then return false end
  if not line.given["-i"] and (line.script or line.given["-e"]) then return true end
  return require "dgl.cli.repl"(require("dgl.cli.scope").new(), version)
end

return cli
