---Runs the user's code, and tells the user what went wrong.
local run = {}

---@param message any
---@return false
function run.complain(message)
  io.stdout:flush()
  io.stderr:write("dgl: ", tostring(message), "\n")
  return false
end

---The frames below the user's code are the command's own, and would only distract. So would a traceback that
---only repeats the REPL's input.
local function traceback(problem)
  local frames = debug.traceback("", 2):gsub("\n\t%[C%]: in function 'xpcall'.*", "")
  local only_input = frames:gsub("\n\t%[C%][^\n]*", ""):find "traceback:\n\tstdin:%d+: in function <stdin:1>$"
  return tostring(problem) .. (only_input and "" or frames)
end

local function report(succeeded, ...)
  if succeeded then return true, ... end
  return run.complain(...)
end

---Like `pcall`, but an error goes to standard error with its traceback.
---@param chunk function
---@return boolean succeeded
---@return any ... the function's results
function run.protected(chunk, ...) return report(xpcall(chunk, traceback, ...)) end

return run
