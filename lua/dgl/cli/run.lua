---Runs the user's code, and tells the user what went wrong.
local run = {}

---@param message any
---@return false
function run.complain(message)
  io.stdout:flush()
  io.stderr:write("dgl: ", tostring(message), "\n")
  return false
end

---The frames below the user's code are the command's own, and would only distract.
local function traceback(problem)
  return (debug.traceback(tostring(problem), 2):gsub("^(.*)\n\t%[C%]: in function 'xpcall'.*", "%1"))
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
