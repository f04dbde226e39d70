---The lines of a text file, the same however the file was saved. Every reader takes its text from here.
local internal = require("dgl.core").internal
local raise = internal.raise

---@class dgl.data.Source
---@field number integer of the line last read
---@field private what string
---@field private path string
---@field private file file*
local Source = {}
Source.__index = Source

local BYTE_ORDER_MARK = "\u{FEFF}"

---@param cause string
---@param number? integer the line at fault, if it is not the current one
function Source:fail(cause, number)
  number = number or self.number
  raise(("%s: %s:%d: %s"):format(self.what, self.path, number, cause))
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

---@return string? line without its ending; nil after the last
function Source:line()
  local line, problem = self.file:read "l"
  if not line then return problem and raise(("%s: %s: %s"):format(self.what, self.path, problem)) end
  self.number = self.number + 1
  -- On any line, since files that were joined keep their marks.
  if line:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK then line = line:sub(#BYTE_ORDER_MARK + 1) end
  if line:sub(-1) == "\r" then line = line:match "^(.-)\r+$" end
  local cause = defect(line)
  if cause then self:fail(cause) end
  return line
end

---The tokens of the next line that has any.
---@return string[]?
function Source:tokens()
  for line in self.line, self do
    local tokens = internal.split(line)
    if #tokens > 0 then return tokens end
  end
end

---@private
function Source:__close() self.file:close() end

---@param what string the reader's name, for messages
---@param path string
---@return dgl.data.Source
return function(what, path)
  if type(path) ~= "string" then raise(("%s: the path must be a string, got %s"):format(what, type(path))) end
  local file, problem = io.open(path, "rb")
  if not file then raise(("%s: %s"):format(what, problem)) end
  return setmetatable({ what = what, path = path, file = file, number = 0 }, Source)
end
