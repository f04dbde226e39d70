-- Runs programs, the dgl command under test among them. Tag the specs that do so #process.
local files = require "spec.support.files"
local path = require "pl.path"
local utils = require "pl.utils"

local process = {}

local first = 0
while arg[first - 1] do
  first = first - 1
end
process.dgl = arg[first]:find "/" and path.abspath(arg[first]) or arg[first]

-- Returns { out, err, status }. Options: `input`, `folder` to run in, and `terminal`, which joins `err` to `out`.
function process.run(words, options)
  options = options or {}
  local scratch <close> = files.temporary_folder()
  local command = utils.quote_arg(words)
  if options.terminal then command = utils.quote_arg { "script", "-qec", command, "/dev/null" } end
  local input = scratch:write("input", options.input or "")
  local _, status, out, err =
    utils.executeex(("(cd %s && %s) <%s"):format(utils.quote_arg(options.folder or "."), command, input))
  return { out = out, err = err, status = status }
end

function process.run_dgl(words, options) return process.run({ process.dgl, table.unpack(words) }, options) end

return process
