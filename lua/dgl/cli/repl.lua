---The read-eval-print loop.
local is_terminal = require("dgl.core").internal.is_terminal
local run = require "dgl.cli.run"

---@param prompt string shown only to a person, so that piped input gives nothing but results
---@return string?
local function read_line(prompt)
  if is_terminal(io.stdin) then io.stdout:write(prompt):flush() end
  return io.stdin:read "l"
end

---Compiles a line as an expression or else as statements, reading more lines while it is incomplete.
---@param text string
---@return function?, string?
local function compile(text)
  while true do
    local chunk, message = load("return " .. text, "=stdin")
    if not chunk then
      chunk, message = load(text, "=stdin")
    end
    local more = message and message:find "<eof>$" and read_line ">> "
    if not more then return chunk, message end
    text = text .. "\n" .. more
  end
end

---@param text string
---@return boolean succeeded
local function evaluate(text)
  local topic = text:match "^%s*%?%s*(.-)%s*$"
  if topic then
    local help = require("dgl.help").of((topic:gsub("^dgl%.", "")))
    return help and run.protected(print, help) or run.complain(("there is no operation named '%s'"):format(topic))
  end
  local chunk, message = compile(text)
  if not chunk then return run.complain(message) end
  local results = table.pack(run.protected(chunk))
  if results.n == 1 then return results[1] end
  return run.protected(print, table.unpack(results, 2, results.n)) -- a __tostring may fail too
end

---Runs until the input ends.
---@param banner string
---@return boolean succeeded false if piped input had an error, which nobody was there to see
return function(banner)
  local interactive, succeeded = is_terminal(io.stdin), true
  if interactive then print(banner) end
  for line in read_line, "> " do
    succeeded = evaluate(line) and succeeded
  end
  if interactive then print() end
  return interactive or succeeded
end
