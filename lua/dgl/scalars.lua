---Curves for TensorBoard. An event file is a series of checksummed records, each a protocol buffer `Event`.
local check_self = require "dgl.check_self"
local core = require "dgl.core"
local options = require "dgl.nn.options"
local shared = require "dgl.tools.shared"
local raise = core.internal.raise

local CRC32C = {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do
    crc = crc >> 1 ~ (crc & 1) * 0x82F63B78
  end
  CRC32C[byte] = crc
end

---@param bytes string
local function with_checksum(bytes)
  local crc = 0xFFFFFFFF
  for i = 1, #bytes do
    crc = crc >> 8 ~ CRC32C[(crc ~ bytes:byte(i)) & 0xFF]
  end
  crc = crc ~ 0xFFFFFFFF
  return bytes .. string.pack("<I4", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)
end

local function varint(n) return n < 0x80 and string.char(n) or string.char(n & 0x7F | 0x80) .. varint(n >> 7) end

-- A field of a message, in each of the four wire types.
local function integer(field, n) return varint(field << 3) .. varint(n) end
local function double(field, x) return varint(field << 3 | 1) .. string.pack("<d", x) end
local function bytes(field, text) return varint(field << 3 | 2) .. varint(#text) .. text end
local function float(field, x) return varint(field << 3 | 5) .. string.pack("<f", x) end

-- From TensorBoard's event.proto and summary.proto.
local EVENT = { wall_time = 1, step = 2, file_version = 3, summary = 5, session_log = 7 }
local SUMMARY, VALUE = { value = 1 }, { tag = 1, simple_value = 2 }
local SESSION_STARTS = integer(1, 1)

---@class dgl.Scalars
---@field path string of the event file
---@field package file file*
---@field package epoch number the time of day at which `dgl.clock` was 0
local Scalars = {}
Scalars.__index = Scalars
Scalars.__name = "dgl.scalars"

---@param self dgl.Scalars
local function write_event(self, step, content)
  local event = double(EVENT.wall_time, self.epoch + core.clock()) .. integer(EVENT.step, step) .. content
  local written, problem = self.file:write(with_checksum(string.pack("<I8", #event)), with_checksum(event))
  if not written then raise(("scalars: cannot write %s: %s"):format(self.path, problem)) end
end

local function is_name(x) return type(x) == "string" and x ~= "" and utf8.len(x) ~= nil end

local TAG = options.required(options.kind("a name in UTF-8", is_name)())
local NUMBER = options.required(options.kind("a number", function(x) return type(x) == "number" end)())
local STEP = options.required(options.count())

---Adds a point to a curve. It is in the file at once.
---@param tag string the curve's name; TensorBoard groups curves by what precedes a "/"
---@param value number
---@param step integer
function Scalars:add(tag, value, step)
  check_self("scalars:add", self, Scalars)
  local what = "scalars:add"
  options.check(what, "the tag", TAG, tag)
  options.check(what, "the value", NUMBER, value)
  options.check(what, "the step", STEP, step)
  if io.type(self.file) ~= "file" then raise(what .. ": the log is closed") end
  local point = bytes(VALUE.tag, tag) .. float(VALUE.simple_value, value)
  write_event(self, step, bytes(EVENT.summary, bytes(SUMMARY.value, point)))
end

---A log in a `<close>` variable does this itself.
function Scalars:close()
  check_self("scalars:close", self, Scalars)
  if io.type(self.file) == "file" then self.file:close() end
end
Scalars.__close = Scalars.close

---TensorBoard reads a folder's files in the order of their names.
local function unused_path(folder, count)
  local path = ("%s/events.out.tfevents.%d.dgl.%04d"):format(folder, os.time(), count)
  return shared.exists(path) and unused_path(folder, count + 1) or path
end

---@param folder string which is made if it is missing
---@param given? { from?: integer } the step from which this log replaces the folder's earlier ones
---@return dgl.Scalars
return function(folder, given)
  options.check("scalars", "the folder", options.required(shared.path()), folder)
  local from = options.fill("scalars", given, { from = options.count() }).from
  local path = core.internal.ranks.is_silent() and "/dev/null" or unused_path(folder, 1)
  shared.make_folder_of("scalars", path)
  local file, problem = io.open(path, "ab")
  if not file then return raise("scalars: cannot write " .. problem) end
  file:setvbuf "no"
  local self = setmetatable({ path = path, file = file, epoch = os.time() - core.clock() }, Scalars)
  write_event(self, 0, bytes(EVENT.file_version, "brain.Event:2"))
  if from then write_event(self, from, bytes(EVENT.session_log, SESSION_STARTS)) end
  return self
end
