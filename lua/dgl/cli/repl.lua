---The read-eval-print loop.
local console = require "dgl.cli.console"
local run = require "dgl.cli.run"
local show = require "dgl.cli.show"

---Reads an input as an expression or else as statements, taking more lines while it is incomplete.
---@param text string its first line
---@param scope dgl.cli.Scope
---@return string? code
---@return string? message
local function read_code(text, scope)
  local _, as_expression = load("return " .. text .. "\n", "=stdin")
  if not as_expression then return "return " .. text end
  local _, as_statements = load(text .. "\n", "=stdin")
  if not as_statements then return text end
  local incomplete = as_statements:find "<eof>$" or as_expression:find "<eof>$"
  local more = incomplete and console.read(">> ", scope)
  if more then return read_code(text .. "\n" .. more, scope) end
  return nil, as_statements
end

---@param succeeded boolean
---@param ... any
---@return boolean succeeded
local function print_results(succeeded, ...)
  if succeeded and select("#", ...) > 0 then print(show(...)) end
  return succeeded
end

---Raises if it is interrupted outside the user's code, or if a result cannot be computed.
---@param scope dgl.cli.Scope
---@return boolean? succeeded nil at the end of the input
local function answer(scope)
  local line = console.read("> ", scope)
  if not line then return nil end
  local topic = line:match "^%s*%?%s*(.-)%s*$"
  if topic then
    local help = require "dgl.cli.explain"(topic, scope)
    return help and print_results(true, help) or run.complain(("there is no help on '%s'"):format(topic))
  end
  local code, message = read_code(line, scope)
  if not code then return run.complain(message) end
  return print_results(run.protected(scope:compile(code)))
end

---Runs until the input ends. Ctrl-C ends piped input too, since its later lines count on the earlier ones.
---@param scope dgl.cli.Scope
---@param banner string
---@return boolean succeeded false if piped input had an error, which nobody was there to see
return function(scope, banner)
  local interactive, interrupts, succeeded = console.is_interactive(), console.interrupts(), true
  if interactive then print(banner .. "  Type ? for help.") end
  repeat
    local finished, result = pcall(answer, scope)
    if not finished and interactive and tostring(result):find "interrupted!?$" then
      print()
    elseif not finished then
      run.complain(result)
    end
    scope:synchronize()
    succeeded = succeeded and finished and result ~= false
  until finished and result == nil or not interactive and console.interrupts() > interrupts
  if interactive then print() end
  return interactive or succeeded
end
