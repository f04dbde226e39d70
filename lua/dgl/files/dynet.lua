---DyNet's text format: for each tensor a header, a line of values, and perhaps a line with its gradient.
local internal = require("dgl.core").internal
local records = require "dgl.files.records"
local files = internal.files
local dynet = {}

local KINDS = { ["#Parameter#"] = "parameter", ["#LookupParameter#"] = "lookup" }
local HAS_GRADIENT = { FULL_GRAD = true, ZERO_GRAD = false, [""] = true }
local LONGEST_HEADER, VALUE_BYTES = 8192, 16

---@param text string
---@return integer[]?
local function parse_shape(text)
  local shape = {}
  for size in ((text:match "^{(.*)}$" or "") .. ","):gmatch "(.-)," do
    local n = internal.whole_number(size)
    if not n or n < 1 then return nil end
    shape[#shape + 1] = n
  end
  return shape
end

---@param input dgl.files.Input
---@param header string
---@param line integer
---@return dgl.files.Record record without the place of its values
---@return boolean has_gradient
local function parse_header(input, header, line)
  local tag, name, shape_text, mark = header:match "^(%S+) ([^%s#]+) (%S+) %d+ ?(%S*)%s*$"
  if not tag or header:find "\0" then
    input:fail_at(line, 'expected a header such as "#Parameter# /W {2,3} 97 ZERO_GRAD"')
  end
  local kind, shape = KINDS[tag], parse_shape(shape_text)
  if not kind then input:fail_at(line, 'unknown kind "%.40s"', tag) end
  if not shape or kind == "lookup" and #shape < 2 then input:fail_at(line, 'bad shape "%.80s"', shape_text) end
  if HAS_GRADIENT[mark] == nil then input:fail_at(line, 'unknown gradient mark "%.40s"', mark) end
  ---@cast shape -nil
  local sizes = records.sizes_of(shape, kind == "lookup")
  return { name = name:gsub("^/?", "/"), kind = kind, sizes = sizes, encoding = "text", offset = 0 }, HAS_GRADIENT[mark]
end

---Goes by lines, since DyNet's byte counts are wrong wherever a value is not finite.
---@param input dgl.files.Input
---@return dgl.files.Record[]
function dynet.read(input)
  local found, offset, line = {}, 0, 0

  ---@return integer start
  ---@return integer length
  local function next_line()
    local start = offset
    line = line + 1
    input:check(input.file:seek("set", start))
    if not files.skip_line(input.file) then input:fail_at(line, "the file is cut short") end
    offset = input:check(input.file:seek())
    return start, offset - start
  end

  ---@param record dgl.files.Record
  local function place(record)
    record.offset, record.bytes = next_line()
    record.line = line
    local count = records.count(record.sizes)
    if record.bytes < 2 * count then
      input:fail_at(line, "%s: the line has too few values for %.0f", record.name, count)
    end
    return record
  end

  while offset < input.size do
    local start, length = next_line()
    local header = input:read(start, math.min(length, LONGEST_HEADER)):gsub("^\u{FEFF}", "")
    if length > LONGEST_HEADER then input:fail_at(line, "expected a header, but the line has %d bytes", length) end
    if header:find "%S" then
      local record, has_gradient = parse_header(input, header, line)
      found[#found + 1] = place(record)
      if has_gradient then
        record.gradient = place { name = record.name, sizes = record.sizes, encoding = "text", offset = 0 }
      end
    end
  end
  return found
end

---@param output dgl.files.Output
---@param tag string
---@param entry dgl.files.Entry
local function write_record(output, tag, entry)
  local defect = records.defect_of_name(entry.name)
  if defect then output:fail("%s", defect) end
  local _, gradient = files.parameter_state(output.what, entry.owner)
  local shape = table.concat(records.shape_of(entry.sizes, entry.kind == "lookup"), ",")
  local bytes = (VALUE_BYTES * records.count(entry.sizes) + 1) * (gradient and 2 or 1)
  output:write(("%s %s {%s} %d %s\n"):format(tag, entry.name, shape, bytes, gradient and "FULL_GRAD" or "ZERO_GRAD"))
  output:write_tensor { owner = entry.owner, encoding = "text" }
  if gradient then output:write_tensor { owner = entry.owner, encoding = "text", part = "gradient" } end
end

---@param output dgl.files.Output
---@param entries dgl.files.Entry[]
function dynet.write(output, entries)
  for _, tag in ipairs { "#Parameter#", "#LookupParameter#" } do
    for _, entry in ipairs(entries) do
      if entry.kind == KINDS[tag] then write_record(output, tag, entry) end
    end
  end
end

---Starts the output with the file that it replaces, if there is one, so that appending is all or nothing too.
---@param output dgl.files.Output
function dynet.copy_old(output)
  files.take_turn(output.file)
  local old <close>, reason, code = io.open(output.path, "rb")
  local NO_SUCH_FILE = 2
  if code == NO_SUCH_FILE or output:check(old, reason):seek "end" == 0 then return end
  local input <close> = require("dgl.files.input").open(output.what, output.path)
  if input.format ~= "dynet" then output:fail "it is not in DyNet's format, so nothing can be appended to it" end
  output:copy(input, 0, input.size)
end

return dynet
