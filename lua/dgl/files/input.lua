---An open model file of either format: its records, and the one step that puts their values in place.
local abridge = require "dgl.files.abridge"
local defect_of_name = require("dgl.files.records").defect_of_name
local factors = require "dgl.files.factors"
local internal = require("dgl.core").internal
local files, raise = internal.files, internal.raise

---One tensor of a file.
---@class dgl.files.Record
---@field name string
---@field kind? "parameter"|"lookup"|"state" other programs' files do not say
---@field sizes integer[] a lookup has its count first
---@field encoding string
---@field offset integer
---@field key? string the name as the file spells it
---@field shape? integer[] the sizes as the file spells them
---@field bytes? integer
---@field line? integer
---@field of? string for state, the name of the parameter that it goes with
---@field gradient? dgl.files.Record
---@field factors? dgl.files.Record[] B and C, which hold the values in its place

---@class dgl.files.Input
---@field what string
---@field name string for messages
---@field file file*
---@field size integer
---@field format "safetensors"|"dynet"
---@field records dgl.files.Record[] in the file's order
---@field metadata table<string, string>
---@field package stamp string
---@field package loads dgl.files.Transfer[]
local Input = {}
Input.__index = Input

function Input:__close()
  if self.file then self.file:close() end
end

---@param line? integer
---@param format string
---@return any never
function Input:fail_at(line, format, ...)
  return raise(("%s: %s%s: %s"):format(self.what, self.name, line and ":" .. line or "", abridge(format:format(...))))
end

---@param format string
---@return any never
function Input:fail(format, ...) return self:fail_at(nil, format, ...) end

---Passes on the result of a call that follows the `io` library's convention.
---@generic T
---@param result T?
---@param reason? string
---@return T
function Input:check(result, reason)
  if not result then self:fail("%s", reason or "the file is cut short") end
  return result
end

---@param offset integer
---@param bytes integer
---@return string
function Input:read(offset, bytes)
  self:check(self.file:seek("set", offset))
  local text = bytes == 0 and "" or self:check(self.file:read(bytes))
  return self:check(#text == bytes and text or nil)
end

---Notes that a record's values are to go somewhere. Without a record, that place is to hold zeros.
---@param record? dgl.files.Record
---@param place dgl.files.Transfer
function Input:plan(record, place)
  if record and record.factors then
    for k, factor in ipairs(record.factors) do
      self:plan(factor, { owner = place.owner, piece = k, rank = factors.rank_of(record) })
    end
    return
  end
  place.record, place.encoding, place.offset = record, record and record.encoding, record and record.offset or -1
  self.loads[#self.loads + 1] = place
  if record and record.gradient then self:plan(record.gradient, { owner = place.owner, part = "gradient" }) end
end

function Input:check_unchanged()
  if files.stamp(self.file) ~= self.stamp then self:fail "the file changed while it was being read" end
end

---Loads all that was planned, or nothing.
function Input:commit()
  self:check_unchanged()
  local loads = self.loads
  self.loads = {} -- now, since memory must not run out once the values are in place
  local done, reason, culprit = files.load_records(self.file, loads)
  if not done then
    local record = loads[culprit].record or { name = "the trainer" }
    self:fail_at(record.line, "%s: %s", record.name, reason)
  end
  if files.stamp(self.file) ~= self.stamp then
    self:fail "the file changed while it was being read; the load was left half done"
  end
end

local input = {}

---@param what string
---@param name string
---@return dgl.files.Input
local function new(what, name) return setmetatable({ what = what, name = name, metadata = {}, loads = {} }, Input) end

---Reads the list of records, and verifies the checksum if there is one.
---@param self dgl.files.Input
local function index(self)
  self.stamp, self.size = files.stamp(self.file), self:check(self.file:seek "end")
  if self.size == 0 then self:fail "the file is empty" end
  -- The length that a safetensors file starts with can begin with the byte "#" too, but it ends in zeros.
  local start = self:read(0, math.min(self.size, 8)):gsub("^\u{FEFF}", "")
  self.format = start:find "^#[^\0]*$" and "dynet" or "safetensors"
  self.records = require("dgl.files." .. self.format).read(self)
  for _, record in ipairs(self.records) do
    local defect = defect_of_name(record.name)
    if defect then self:fail_at(record.line, "%s", defect) end
  end
end

---@param self dgl.files.Input
---@return dgl.files.Input
local function index_or_close(self)
  local done, problem = pcall(index, self)
  if done then return self end
  self.file:close()
  error(problem, 0)
end

---@param what string
---@param bytes string
---@param name? string
---@return dgl.files.Input
function input.open_string(what, bytes, name)
  if type(bytes) ~= "string" then raise(("%s: expected a string, got %s"):format(what, type(bytes))) end
  local self = new(what, name or "the string")
  self.file = self:check(files.open_string(bytes))
  return index_or_close(self)
end

---@param what string
---@param path any
function input.check_path(what, path)
  if type(path) ~= "string" then raise(("%s: the path must be a string, got %s"):format(what, type(path))) end
  if path:find("\0", 1, true) then raise(what .. ": the path must be free of NUL bytes") end
end

---@param what string
---@param path string
---@return dgl.files.Input
function input.open(what, path)
  input.check_path(what, path)
  local self = new(what, path)
  local file, reason = io.open(path, "rb")
  self.file = self:check(file, reason and reason:sub(#path + #": " + 1))
  if self.file:seek "end" then return index_or_close(self) end
  local pipe <close> = self.file -- it can be read only once
  return input.open_string(what, self:check(pipe:read "a"), path)
end

return input
