-- A dgl command on a pseudo-terminal, typed at key by key. Tag the specs that use it #process.
local dgl = require "dgl"
local files = require "spec.support.files"
local process = require "spec.support.process"
local utils = require "pl.utils"

local PATIENCE = 20 -- seconds

local Terminal = {}
Terminal.__index = Terminal

-- Waits for the pattern in what has been shown since the last one.
function Terminal:expect(pattern)
  local deadline = dgl.clock() + PATIENCE
  while true do
    local shown = utils.readfile(self.screen):gsub("\r", "")
    local _, last = shown:find(pattern, self.seen + 1)
    if last then
      self.seen = last
      return
    end
    if dgl.clock() > deadline then error(("expected %q in %q"):format(pattern, shown:sub(self.seen + 1)), 2) end
    os.execute "sleep 0.005"
  end
end

function Terminal:type(keys, pattern)
  self.keyboard:write(keys):flush()
  self:expect(pattern)
end

-- Ends the input, and returns the exit status.
function Terminal:close()
  if io.type(self.keyboard) ~= "file" then return end
  local _, _, status = self.keyboard:close()
  self.folder:remove()
  return status
end
Terminal.__close = Terminal.close

-- Returns at the first prompt. `history` is the file for it, if one is to be kept.
return function(words, history)
  local folder = files.temporary_folder()
  local screen = folder:write("screen", "")
  local settings =
    { "env", "--default-signal=INT", "TERM=xterm", "EDITRC=/dev/null", "DGL_HISTORY=" .. (history or "") }
  local command = ("exec %s %s"):format(utils.quote_arg(settings), utils.quote_arg { process.dgl, table.unpack(words) })
  local script = utils.quote_arg { "timeout", tostring(2 * PATIENCE), "script", "-qefc", command, "/dev/null" }
  local keyboard = assert(io.popen(script .. " >" .. utils.quote_arg(screen), "w"))
  local terminal = setmetatable({ folder = folder, screen = screen, keyboard = keyboard, seen = 0 }, Terminal)
  terminal:expect "help%.\n.-> "
  return terminal
end
