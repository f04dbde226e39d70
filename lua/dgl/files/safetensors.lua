---The safetensors format: the length of a JSON header, the header, and then the tensors' bytes, end to end.
local files = require("dgl.core").internal.files
local records = require "dgl.files.records"
local safetensors = {}

local THIS_VERSION = 1
local METADATA, VERSION, CHECKSUM, KIND = "__metadata__", "dgl.version", "dgl.checksum", "dgl.kind:"
local OF = "dgl.of:"
local KINDS = { parameter = true, lookup = true, state = true }
-- stylua: ignore
local VALUE_BYTES = {
  BOOL = 1, U8 = 1, I8 = 1, F8_E5M2 = 1, F8_E4M3 = 1, U16 = 2, I16 = 2, F16 = 2, BF16 = 2, U32 = 4, I32 = 4, F32 = 4,
  U64 = 8, I64 = 8, F64 = 8,
}
local LENGTH, LENGTH_BYTES, LONGEST_HEADER = "<i8", 8, 100000000

---Covers what the file means and not how it is laid out, so it survives another program's rewriting.
---@param tensors table<string, { dtype: string, shape: integer[] }>
---@param digests table<string, string> of each tensor's bytes
---@param metadata table<string, string>
---@return string
local function checksum(tensors, digests, metadata)
  -- Sorted as numbers, because the order of strings depends on the locale. The shift gives the unsigned order.
  local items = {}
  local function add(text) items[#items + 1] = tonumber(files.digest(text), 16) + math.mininteger end
  for name, digest in pairs(digests) do
    local tensor = tensors[name]
    add(name .. "\0" .. tensor.dtype .. "\0" .. table.concat(tensor.shape, ",") .. "\0" .. digest)
  end
  for key, value in pairs(metadata) do
    if key ~= CHECKSUM and key:find "^dgl%." then add(key .. "\0" .. value) end
  end
  table.sort(items)
  for i, item in ipairs(items) do
    items[i] = ("%016x"):format(item + math.mininteger)
  end
  return files.digest(table.concat(items))
end

---@param list any
local function is_list_of_sizes(list)
  if type(list) ~= "table" then return false end
  for key, size in pairs(list) do
    if type(key) ~= "number" or math.type(size) ~= "integer" or size < 0 then return false end
  end
  return true
end

---@param input dgl.files.Input
---@return table<string, any> tensors
---@return integer start of the data
local function read_header(input)
  local length = string.unpack(LENGTH, input:read(0, LENGTH_BYTES))
  if length < 2 or input:read(LENGTH_BYTES, 1) ~= "{" then
    input:fail "it is neither safetensors nor DyNet's text format"
  end
  if length > LONGEST_HEADER then input:fail("the header claims %d bytes, of at most %d", length, LONGEST_HEADER) end
  input:check(LENGTH_BYTES + length <= input.size or nil)
  local header, reason = files.from_json(input:read(LENGTH_BYTES, length))
  header = header or input:fail("the header is damaged: %s", reason) --[[@as table]]
  local metadata = header[METADATA] or {}
  header[METADATA] = nil
  if type(metadata) ~= "table" then input:fail "the header is damaged: the metadata is not an object" end
  for key, value in pairs(metadata) do
    if type(key) ~= "string" or type(value) ~= "string" then
      input:fail("the header is damaged: the metadata %s is not a string", key)
    end
  end
  input.metadata = metadata
  return header, LENGTH_BYTES + length
end

---@param input dgl.files.Input
---@param key string
---@param tensor any
---@param start integer
---@return dgl.files.Record
local function read_record(input, key, tensor, start)
  local range = type(tensor) == "table" and tensor.data_offsets or {}
  if
    not (is_list_of_sizes(range) and #range == 2 and is_list_of_sizes(tensor.shape) and type(tensor.dtype) == "string")
  then
    input:fail("the header is damaged: %s needs a dtype, a shape and data_offsets", key)
  end
  local bytes, each = range[2] - range[1], VALUE_BYTES[tensor.dtype]
  if bytes < 0 or each and bytes ~= each * records.count(tensor.shape) then
    input:fail("the header is damaged: the shape of %s does not fit its %d bytes", key, bytes)
  end
  input:check(range[2] <= input.size - start or nil)
  local kind = input.metadata[KIND .. key]
  return {
    key = key,
    name = kind and key or key:gsub("^/?", "/"),
    kind = kind,
    of = input.metadata[OF .. key],
    sizes = #tensor.shape > 0 and tensor.shape or { 1 },
    shape = tensor.shape,
    encoding = tensor.dtype,
    offset = start + range[1],
    bytes = bytes,
  }
end

---@param input dgl.files.Input
---@param found dgl.files.Record[] sorted by offset
---@param start integer
local function check_layout(input, found, start)
  local named = records.by_name(found)
  for _, record in ipairs(found) do
    if record.offset ~= start then input:fail("the header is damaged: %s leaves a gap or overlaps", record.name) end
    if named[record.name] ~= record then input:fail("two tensors are named %s", record.name) end
    if record.kind and not KINDS[record.kind] then
      input:fail('%s has the unknown kind "%s"', record.name, record.kind)
    end
    start = start + record.bytes
  end
  if start ~= input.size then input:fail("%d bytes follow the last tensor", input.size - start) end
end

---Any key of dgl's marks the file as dgl's, so that damage to one cannot turn the check off.
---@param input dgl.files.Input
local function is_ours(input)
  for key in pairs(input.metadata) do
    if key:find "^dgl%." then return true end
  end
  return false
end

---@param input dgl.files.Input
---@return dgl.files.Record[]
function safetensors.read(input)
  local tensors, start = read_header(input)
  local version = input.metadata[VERSION]
  if version and version ~= tostring(THIS_VERSION) then
    input:fail("it has format version %s, but this dgl reads only version %d", version, THIS_VERSION)
  end
  local found = {}
  for key, tensor in pairs(tensors) do
    found[#found + 1] = read_record(input, key, tensor, start)
  end
  table.sort(found, function(a, b) return a.offset < b.offset or a.offset == b.offset and a.bytes < b.bytes end)
  check_layout(input, found, start)
  if not is_ours(input) then return found end

  local digests = {}
  input:check(input.file:seek("set", start))
  for _, record in ipairs(found) do
    digests[record.key] = input:check(files.digest(input.file, record.bytes))
  end
  if checksum(tensors, digests, input.metadata) ~= input.metadata[CHECKSUM] then
    input:fail "the file is damaged: its checksum does not match"
  end
  return found
end

---@param output dgl.files.Output
---@param tensors table<string, table>
---@param metadata table<string, string>
---@return integer position of the checksum in the file
local function write_header(output, tensors, metadata)
  ---@type table<string, table>
  local header = { [METADATA] = metadata }
  for name, tensor in pairs(tensors) do
    header[name] = tensor
  end
  local text = files.to_json(header) or output:fail "out of memory"
  text = text .. (" "):rep(-#text % LENGTH_BYTES) -- aligns the data, for programs that map the file
  if #text > LONGEST_HEADER then output:fail("the header would take more than %d bytes", LONGEST_HEADER) end
  output:write(string.pack(LENGTH, #text), text)
  return LENGTH_BYTES + text:match '[{,]"dgl%.checksum":"()' - 1 -- within a string, those quotes would be escaped
end

---@param output dgl.files.Output
---@param entries dgl.files.Entry[] those of single bytes last, to keep the others aligned
---@param metadata table<string, string> gains dgl's own keys, and loses the kinds of other tensors
function safetensors.write(output, entries, metadata)
  local tensors, digests, offset = {}, {}, 0
  metadata[VERSION], metadata[CHECKSUM] = tostring(THIS_VERSION), files.digest ""
  for key in pairs(metadata) do
    if key:sub(1, #KIND) == KIND then metadata[key] = nil end
  end
  for _, entry in ipairs(entries) do
    local defect = records.defect_of_name(entry.name)
    if defect then output:fail("%s", defect) end
    if not utf8.len(entry.name) then output:fail("the name %s is not UTF-8", entry.name) end
    local dtype = entry.dtype or "F32"
    local finish = offset + (entry.bytes or VALUE_BYTES[dtype] * math.tointeger(records.count(entry.sizes)))
    tensors[entry.name] = { dtype = dtype, shape = entry.sizes, data_offsets = { offset, finish } }
    metadata[KIND .. entry.name], offset = entry.kind, finish
    if entry.of then metadata[OF .. entry.name] = entry.of end
  end
  local place_of_checksum = write_header(output, tensors, metadata)
  for _, entry in ipairs(entries) do
    digests[entry.name] = entry.write and entry.write(output) or output:write_tensor(entry)
  end
  output:check(output.file:seek("set", place_of_checksum))
  output:write(checksum(tensors, digests, metadata))
end

---Whether the file once had this tensor of state, which `dgl svd` has dropped along with its matrix.
---@param input dgl.files.Input
---@param name string that no record has
---@return boolean
function safetensors.has_dropped(input, name) return input.metadata[OF .. name] ~= nil end

return safetensors
