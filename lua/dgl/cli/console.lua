---Where the REPL's lines come from: a line editor with a history, a plain terminal, or a pipe.
local completer = require "dgl.cli.completer"
local is_terminal = require("dgl.core").internal.is_terminal
local has_host, host = pcall(require, "dgl.host")
local console = {}

local HISTORY_SIZE = 1000

---@return string? path nil if no history is kept
local function history_path()
  local path = os.getenv "DGL_HISTORY" or os.getenv "HOME" and os.getenv "HOME" .. "/.dgl_history"
  return path ~= "" and path or nil
end

---A history that cannot be written is no reason to stop.
---@param mode openmode
---@param text string
local function write_history(mode, text)
  local path = history_path()
  local file <close> = path and io.open(path, mode)
  if file then file:write(text, "\n") end
end

---Sessions append, so that they keep each other's lines, and the file is cut back only now and then.
---@return string[]
local function read_history()
  local path, lines = history_path(), {}
  local file <close> = path and io.open(path)
  for line in (file and file:read "a" or ""):gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  local recent = table.move(lines, math.max(1, #lines - HISTORY_SIZE + 1), #lines, 1, {})
  if #lines > 2 * HISTORY_SIZE then write_history("w", table.concat(recent, "\n")) end
  return recent
end

local editor, last_line ---@type dgl.host.Editor?, string?

---@param prompt string
---@param scope dgl.cli.Scope
---@return string?
local function edit(prompt, scope)
  if not editor then
    editor = host.editor(HISTORY_SIZE)
    for _, line in ipairs(read_history()) do
      editor:remember(line)
      last_line = line
    end
  end
  local line = editor:read(prompt, completer(scope))
  line = line and line:gsub("\n$", "")
  if line and line:find "%S" and line ~= last_line then
    editor:remember(line)
    write_history("a", line)
    last_line = line
  end
  return line
end

---@return boolean
function console.is_interactive() return is_terminal(io.stdin) end

---How often Ctrl-C has been pressed, as far as is known.
---@return integer
function console.interrupts() return has_host and host.interrupts() or 0 end

---@param prompt string shown only to a person, so that piped input gives nothing but results
---@param scope dgl.cli.Scope for completion
---@return string? line nil at the end of the input
function console.read(prompt, scope)
  io.stdout:flush()
  if console.is_interactive() then
    if has_host and is_terminal(io.stdout) then return edit(prompt, scope) end
    io.stderr:write(prompt)
  end
  return io.stdin:read "l"
end

return console
