-- Tells a clear refusal from a fault.
local judge = {}

function judge.write(path, bytes)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  return path
end

function judge.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

local function call(f, ...) return true, f(...) end

-- Calls f, and returns true and its result, or false. An error must be one that dgl meant to raise, which shows in its
-- position: that of the script, where Lua's own errors give a line of the library. It must also name `culprit`.
function judge.attempt(culprit, f, ...)
  local _, done, result = xpcall(call, function(problem)
    problem = tostring(problem)
    local cause = problem:match "^[^:]*spec/fuzz/%a+%.lua:%d+: (.*)"
    local is_clear = cause and not cause:find "^bad argument" and cause:find(culprit, 1, true)
    return not is_clear and debug.traceback("an unclear error: " .. problem)
  end, f, ...)
  if type(done) == "string" then error(done) end
  return done, result
end

return judge
