---The lines of a text file, the same however the file was saved. Every reader takes its text from here.
local abridge = require "dgl.files.abridge"
local internal = require("dgl.core").internal
local raise = internal.raise

---@class dgl.data.Source
---@field number integer of the line last read
---@field private what string
---@field private path string
---@field private reader dgl.core.Reader
local Source = {}
Source.__index = Source

local BYTE_ORDER_MARK = "\u{FEFF}"

---@param cause string
---@param number? integer the line at fault, if it is not the current one
---@return any never
function Source:fail(cause, number)
  number = number or self.number
  return raise(("%s: %s%s: %s"):format(self.what, self.path, number > 0 and ":" .. number or "", abridge(cause)))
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

---Raw bytes, fewer only at the end.
---@param count integer
---@return string
function Source:bytes(count)
  local bytes, problem = self.reader:bytes(count)
  return bytes or self:fail(problem --[[@as string]], 0)
end

---As `bytes`, but they will be read again.
---@param count integer
---@return string
function Source:peek(count)
  local bytes, problem = self.reader:peek(count)
  return bytes or self:fail(problem --[[@as string]], 0)
end

---@return string? line without its ending; nil after the last
function Source:line()
  local line, plain = self.reader:line()
  if not line then
    return plain and self:fail(plain --[[@as string]], self.number > 0 and self.number + 1 or 0)
  end
  self.number = self.number + 1
  if plain then return line end
  -- On any line, since files that were joined keep their marks.
  if line:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK then line = line:sub(#BYTE_ORDER_MARK + 1) end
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

---@param self dgl.data.Source
---@param split fun(line: string): string[]
---@return string[]?
local function next_parts(self, split)
  for line in self.line, self do
    local parts = split(line)
    if parts[1] then return parts end
  end
end

---The tokens of the next line that has any.
---@return string[]?
function Source:tokens() return next_parts(self, internal.split) end

---The columns of the next line that has any, as `internal.split_columns` gives them.
---@return string[]?
function Source:columns() return next_parts(self, internal.split_columns) end

---@private
function Source:__close() self.reader:close() end

local source = {}

---The file may be compressed with gzip.
---@param what string the reader's name, for messages
---@param path string
---@return dgl.data.Source
function source.open(what, path)
  local reader, problem = internal.open_reader(what, path)
  if not reader then raise(("%s: %s: %s"):format(what, path, problem)) end
  return setmetatable({ what = what, path = path, reader = reader, number = 0 }, Source)
end

return source
