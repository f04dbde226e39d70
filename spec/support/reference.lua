-- Runs a checker of spec/reference on a file of recorded cases, inside this process.
local assert = require "luassert"

local FOLDER = debug.getinfo(1, "S").source:match "^@(.-)support/reference%.lua$" .. "reference/"

---Asserts that there are cases whose names match the pattern, and that all of them pass.
return function(checker, cases, pattern)
  local report, status = {}, nil
  local script = setmetatable({
    arg = { FOLDER .. cases, pattern },
    print = function(line) report[#report + 1] = line end,
    os = { exit = function(code) status = status or code end },
  }, { __index = _G })
  assert(loadfile(FOLDER .. checker, "t", script))()
  assert.equal(0, status, table.concat(report, "\n"))
end
