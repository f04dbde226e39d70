---Writing a file all or nothing.
local abridge = require "dgl.files.abridge"
local check_path = require("dgl.files.input").check_path
local internal = require("dgl.core").internal
local files = internal.files

local COPY_BYTES = 0x100000

---@class dgl.files.Output
---@field what string
---@field path string
---@field file file*
local Output = {}
Output.__index = Output

---@param format string
function Output:fail(format, ...)
  internal.raise(("%s: cannot write %s: %s"):format(self.what, self.path, abridge(format:format(...))))
end

---Passes on the result of a call that follows the `io` library's convention.
---@generic T
---@param result T?
---@param reason? string
---@return T
function Output:check(result, reason)
  if not result then self:fail("%s", reason) end
  return result
end

---@param ... string
function Output:write(...) self:check(self.file:write(...)) end

---Copies some of another file, a piece at a time.
---@param input dgl.files.Input
---@param offset integer
---@param bytes integer
function Output:copy(input, offset, bytes)
  for done = 0, bytes - 1, COPY_BYTES do
    self:write(input:read(offset + done, math.min(COPY_BYTES, bytes - done)))
  end
end

---@param tensor dgl.files.Transfer
---@return string digest
function Output:write_tensor(tensor) return self:check(files.save_record(self.file, tensor)) end

---Replaces the file at `path` with what `write` writes, once that has returned and is on the disk. Of several ranks,
---only the first writes, unless the file is one that each may go on to read.
---@param what string
---@param path string
---@param write fun(output: dgl.files.Output)
---@param on_every_rank? boolean
return function(what, path, write, on_every_rank)
  check_path(what, path)
  if internal.ranks.is_silent() and not on_every_rank then return end
  local output = setmetatable({ what = what, path = path }, Output)
  local file <close> = output:check(files.replace(path))
  output.file = file
  write(output)
  output:check(files.commit(file))
end
