---The lines of a text file, the same however the file was saved. Every reader takes its text from here.
local internal = require("dgl.core").internal
local raise = internal.raise

---@class dgl.data.Source
---@field number integer of the line last read
---@field private what string
---@field private path string
---@field private file file*
---@field private ahead? string what was given back, which is read again from `ahead_at`
---@field private ahead_at integer
local Source = {}
Source.__index = Source

local BYTE_ORDER_MARK = "\u{FEFF}"

---@param cause string
---@param number? integer the line at fault, if it is not the current one
function Source:fail(cause, number)
  number = number or self.number
  raise(("%s: %s%s: %s"):format(self.what, self.path, number > 0 and ":" .. number or "", cause))
end

---Says why a line is not text.
---@param line string
---@return string?
local function defect(line)
  local valid, bad_at = utf8.len(line)
  if not valid or line:find("\0", 1, true) then
    if line:find "^\xFF\xFE" or line:find "^\xFE\xFF" then return "the text is UTF-16; save it as UTF-8" end
    if valid then return "a NUL byte: the file is binary, or UTF-16; save it as UTF-8" end
    return ("byte %d of the line is not valid UTF-8; save the file as UTF-8"):format(bad_at)
  end
  if line:find("\r", 1, true) then return "a carriage return inside the line; lines must end in LF or CRLF" end
end

---@private
---@param format string|integer as for `file:read`
---@return string?
function Source:read(format)
  local text, problem, code = self.file:read(format)
  if not problem then return text end
  return raise(
    ("%s: %s: %s"):format(
      self.what,
      self.path,
      code == internal.damaged and "the gzip data is damaged or cut short" or problem
    )
  )
end

---Raw bytes, fewer only at the end.
---@param count integer
---@return string
function Source:bytes(count)
  local ahead = self.ahead and self.ahead:sub(self.ahead_at, self.ahead_at + count - 1) or ""
  self.ahead_at = self.ahead_at + #ahead
  if #ahead == count then return ahead end
  self.ahead = nil
  return ahead .. (self:read(count - #ahead) or "")
end

---Gives back all that one call of `bytes` gave.
---@param bytes string
function Source:unread(bytes)
  self.ahead, self.ahead_at = bytes, 1
end

---@private
---@return string?
function Source:line_ahead()
  local line, ending = self.ahead:match("([^\n]*)(\n?)", self.ahead_at)
  self.ahead_at = self.ahead_at + #line + 1
  if ending ~= "" then return line end
  self.ahead = nil
  local rest = self:read "l"
  return (rest or line ~= "") and line .. (rest or "") or nil
end

---@return string? line without its ending; nil after the last
function Source:line()
  local line = self.ahead and self:line_ahead() or self:read "l"
  if not line then return nil end
  self.number = self.number + 1
  if internal.is_plain(line) then return line end
  -- On any line, since files that were joined keep their marks.
  if line:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK then line = line:sub(#BYTE_ORDER_MARK + 1) end
  if line:sub(-1) == "\r" then line = line:match "^.*[^\r]" or "" end
  local cause = defect(line)
  if cause then self:fail(cause) end
  return line
end

---The next line that is not blank.
---@return string?
function Source:filled_line()
  for line in self.line, self do
    if line:find "[^ \t]" then return line end
  end
end

---The tokens of the next line that has any.
---@return string[]?
function Source:tokens()
  local line = self:filled_line()
  return line and internal.split(line)
end

local source = {}

---The parts of a line between its tabs, each with single spaces between its tokens. A run of tabs is one.
---@param line string
---@return string[]
function source.columns_of(line)
  local columns = {}
  for column in line:gmatch "[^\t]+" do
    if column:find(" ", 1, true) then column = table.concat(internal.split(column), " ") end
    columns[#columns + 1] = column ~= "" and column or nil
  end
  return columns
end

---The columns of the next line that has any.
---@return string[]?
function Source:columns()
  local line = self:filled_line()
  return line and source.columns_of(line)
end

---@private
function Source:__close() self.file:close() end

---The file may be compressed with gzip.
---@param what string the reader's name, for messages
---@param path string
---@return dgl.data.Source
function source.open(what, path)
  local file, problem = internal.open_text(what, path)
  if not file then raise(("%s: %s"):format(what, problem)) end
  return setmetatable({ what = what, path = path, file = file, number = 0, ahead_at = 1 }, Source)
end

return source
