-- What a run of several processes might leave behind.
local dgl = require "dgl"
local utils = require "pl.utils"

local leftovers = {}

local PATIENCE = 20 -- seconds

function leftovers.own_pid() return tonumber(utils.readfile("/proc/self/stat"):match "%d+") end

-- A zombie counts as gone: an orphan is one until the system collects it, which in a container may be never.
function leftovers.is_running(pid)
  local file <close> = io.open(("/proc/%d/stat"):format(pid))
  local state = file and (file:read "a" or ""):match ".*%) (%a)"
  return state ~= nil and state ~= "Z"
end

-- The files and segments of shared memory that this process has mapped, by name.
function leftovers.shared_memory()
  local names = {}
  for line in io.lines "/proc/self/maps" do
    names[#names + 1] = line:match "^%S+ rw.s %S+ %S+ %S+%s+(.*)"
  end
  return names
end

function leftovers.eventually(what, condition)
  local deadline = dgl.clock() + PATIENCE
  while not condition() do
    if dgl.clock() > deadline then error("gave up waiting until " .. what, 2) end
    os.execute "sleep 0.002"
  end
end

function leftovers.wait_for_end(pids)
  for _, pid in ipairs(pids) do
    leftovers.eventually(("process %d has ended"):format(pid), function() return not leftovers.is_running(pid) end)
  end
end

return leftovers
