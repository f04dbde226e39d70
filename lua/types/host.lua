---@meta dgl.host

---What the `dgl` command has and a stock Lua lacks.
local host = {}

---The text of the files built into the command, by chunk name.
---@return table<string, string>
function host.sources() end

---How often Ctrl-C has been pressed.
---@return integer
function host.interrupts() end

---Until the result is closed, SIGINT and SIGTERM are only noted. Then one that came takes its usual course.
---@return { pending: fun(self): boolean }
function host.hold_signals() end

---@class dgl.host.Editor
local Editor = {}

---@alias dgl.host.Completer fun(before_cursor: string, columns: integer): insertion: string?, listing: string?

---A line with its newline, or nil at the end of the input.
---@param prompt string
---@param complete dgl.host.Completer
---@return string?
function Editor:read(prompt, complete) end

---Adds to the history.
---@param line string
function Editor:remember(line) end

---A line editor on standard input and output.
---@param history_size integer
---@return dgl.host.Editor
function host.editor(history_size) end

return host
