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

---@param path string
---@return boolean succeeded
local function run_script(path)
  local chunk, message = loadfile(path)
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
  flags.apply(line.given)
  _G.arg = line.arg

  local snippets = line.given["-e"]
  if snippets or not line.script then _G.dgl = dgl end
  for _, code in ipairs(snippets or {}) do
    if not run_code(code) then return false end
  end
  if line.script then return run_script(line.script) end
  return snippets ~= nil or require "dgl.cli.repl"(version)
end

return cli
