---Parameters as records, and matching a file's records to them.
local factors = require "dgl.files.factors"
local internal = require("dgl.core").internal
local records = {}

local MOST_VALUES, MOST_SIZES, MOST_NAMED = 0x7fffffff, 7, 5
local LONGEST_NAME, DEEPEST_NAME = 4096, 100
local READABLE = { F32 = true, F16 = true, BF16 = true, F64 = true, text = true }

---A tensor of a parameter or a trainer, as a file would list it.
---@class dgl.files.Entry: dgl.files.Transfer
---@field name string
---@field kind? "parameter"|"lookup"|"state"
---@field sizes integer[] a lookup has its count first
---@field exists? boolean false for state that stands for zeros
---@field id? integer for a trainer's state, the parameter's
---@field of? string for state, the name of the parameter's entry that it goes with
---@field write? fun(output: dgl.files.Output): string in place of an owner: writes the bytes, and gives their digest
---@field dtype? string of those bytes, "F32" by default
---@field bytes? integer how many, if the type does not say

---Says why a file cannot have a name. Each collection holds its full name, so an endless one would fill the memory.
---@param name string
---@return string?
function records.defect_of_name(name)
  if #name > LONGEST_NAME then return ("a name is longer than %d bytes: %s"):format(LONGEST_NAME, name) end
  if #name > DEEPEST_NAME and select(2, name:gsub("/", "")) > DEEPEST_NAME then
    return ("a name has more than %d parts: %s"):format(DEEPEST_NAME, name)
  end
end

---@param shape integer[] a lookup has its count last
---@param lookup boolean
---@return integer[]
function records.sizes_of(shape, lookup)
  local sizes = { table.unpack(shape) }
  if lookup then table.insert(sizes, 1, table.remove(sizes)) end
  return sizes
end

---@param sizes integer[]
---@param lookup boolean
---@return integer[]
function records.shape_of(sizes, lookup)
  local shape = table.move(sizes, 1, #sizes, 1, {})
  if lookup then table.insert(shape, table.remove(shape, 1)) end
  return shape
end

---How many values there are. It is a float, so that a hostile header cannot make it wrap round.
---@param sizes integer[]
---@return number
function records.count(sizes)
  local count = 1.0
  for _, size in ipairs(sizes) do
    count = count * size
  end
  return count
end

---@param p dgl.Parameter
---@param name string
---@return dgl.files.Entry
function records.entry(p, name)
  local lookup = p:is_lookup()
  return {
    name = name,
    kind = lookup and "lookup" or "parameter",
    sizes = records.sizes_of(p:shape(), lookup),
    owner = p,
  }
end

---A new parameter or lookup, for the record to be loaded into.
---@param model dgl.Model
---@param record dgl.files.Record
---@param name? string
---@return dgl.Parameter
function records.new_parameter(model, record, name)
  local sizes, options = record.sizes, { name = name, init = 0 }
  if record.factors then
    local p = model:parameter(1, options)
    internal.files.make_factored("load", p, sizes, factors.rank_of(record))
    return p
  end
  if record.kind ~= "lookup" then return model:parameter(sizes, options) end
  return model:lookup(sizes[1], { sizes[2] or 1, table.unpack(sizes, 3) }, options)
end

---A model's parameters, with `prefix` in place of the collection's own name.
---@param what string
---@param model dgl.Model
---@param prefix? string
---@return dgl.files.Entry[]
function records.entries(what, model, prefix)
  local own, entries = internal.files.collection_name(what, model), {}
  for i, p in ipairs(model:parameters()) do
    entries[i] = records.entry(p, (prefix or own) .. p:name():sub(#own + 1))
  end
  return entries
end

---The option `key` as the start of names: "/x" and "/x/" both give "/x/".
---@param what string
---@param key any
---@return string?
function records.prefix(what, key)
  if key == nil then return nil end
  if type(key) ~= "string" or not key:find "^/[^/#%s\0][^#%s\0]*$" or key:find "//" then
    local got = type(key) == "string" and '"' .. key .. '"' or type(key)
    internal.raise(('%s: key must be a name such as "/encoder", without "#" or white space, got %s'):format(what, got))
  end
  return key:sub(-1) == "/" and key or key .. "/"
end

---The records of parameters and lookups whose names start with the prefix. A factored matrix has one.
---@param input dgl.files.Input
---@param prefix string
---@return dgl.files.Record[]
function records.under(input, prefix)
  local found = {}
  for _, record in ipairs(input.records) do
    if record.kind ~= "state" and record.name:sub(1, #prefix) == prefix then found[#found + 1] = record end
  end
  return factors.join(input, found, records.by_name(found))
end

---@param record dgl.files.Record|dgl.files.Entry
---@param lookup boolean
local function shape_text(record, lookup)
  return "{" .. table.concat(records.shape_of(record.sizes, lookup), ", ") .. "}"
end

---Raises unless a parameter could hold the record's values.
---@param input dgl.files.Input
---@param record dgl.files.Record
function records.check_usable(input, record)
  for _, factor in ipairs(record.factors or {}) do
    records.check_usable(input, factor)
  end
  if not READABLE[record.encoding] then
    input:fail("%s holds %s values, but only F32, F16, BF16 and F64 can be loaded", record.name, record.encoding)
  end
  local count, lookup = records.count(record.sizes), record.kind == "lookup"
  if not (count >= 1 and count <= MOST_VALUES) or #record.sizes > MOST_SIZES then
    input:fail_at(record.line, "no parameter can have the shape of %s, %s", record.name, shape_text(record, lookup))
  end
end

---Raises unless the record has the entry's kind and shape. Trailing sizes of 1 do not count.
---@param input dgl.files.Input
---@param record dgl.files.Record
---@param entry dgl.files.Entry
function records.check_fit(input, record, entry)
  records.check_usable(input, record)
  local ours = entry.name == record.name and "the model" or "the model's " .. entry.name
  if record.kind and record.kind ~= entry.kind then
    input:fail_at(record.line, "%s is a %s in the file, but a %s in %s", record.name, record.kind, entry.kind, ours)
  end
  for d = 1, MOST_SIZES do
    if (record.sizes[d] or 1) ~= (entry.sizes[d] or 1) then
      local lookup = entry.kind == "lookup"
      local found, wanted = shape_text(record, lookup), shape_text(entry, lookup)
      input:fail_at(record.line, "%s has the shape %s in the file, but %s in %s", record.name, found, wanted, ours)
    end
  end
end

---@generic T: { name: string }
---@param list T[]
---@return table<string, T>
function records.by_name(list)
  local named = {}
  for _, item in ipairs(list) do
    named[item.name] = item
  end
  return named
end

---@param input dgl.files.Input
---@param found dgl.files.Record[]
function records.check_unique(input, found)
  local named = records.by_name(found)
  for _, record in ipairs(found) do
    if named[record.name] ~= record then input:fail_at(record.line, "two records are named %s", record.name) end
  end
end

---The first few names of the list that `others` lacks, in words; nil if it has them all.
---@param list { name: string }[]
---@param others table<string, any>
---@return string?
local function lacking(list, others)
  local names = {}
  for _, item in ipairs(list) do
    if not others[item.name] then names[#names + 1] = item.name end
  end
  if #names == 0 then return nil end
  local rest = #names > MOST_NAMED and (" and %d more"):format(#names - MOST_NAMED) or ""
  return table.concat(names, ", ", 1, math.min(#names, MOST_NAMED)) .. rest
end

---@param found dgl.files.Record[]
---@param entries dgl.files.Entry[]
---@return dgl.files.Record[]? matches
---@return string? problem
local function match_by_name(found, entries)
  local named, problems = records.by_name(found), {}
  local missing, extra = lacking(entries, named), lacking(found, records.by_name(entries))
  if missing then problems[#problems + 1] = "missing from the file: " .. missing end
  if extra then problems[#problems + 1] = "in the file but not in the model: " .. extra end
  if #problems > 0 or #found ~= #entries then return nil, table.concat(problems, "; ") end
  local matches = {}
  for i, entry in ipairs(entries) do
    matches[i] = named[entry.name]
  end
  return matches
end

---@param input dgl.files.Input
---@param found dgl.files.Record[]
---@param entries dgl.files.Entry[]
---@return dgl.files.Record[] matches
local function match_by_position(input, found, entries)
  local matches = {}
  for _, kind in ipairs { "parameter", "lookup" } do
    local of_kind, wanted = {}, 0
    for _, record in ipairs(found) do
      if record.kind == kind then of_kind[#of_kind + 1] = record end
    end
    for i, entry in ipairs(entries) do
      if entry.kind == kind then
        wanted = wanted + 1
        matches[i] = of_kind[wanted]
      end
    end
    if #of_kind ~= wanted then
      input:fail("too %s %ss: %d for the model's %d", #of_kind > wanted and "many" or "few", kind, #of_kind, wanted)
    end
  end
  return matches
end

---The record for each entry. Every one of `found` must be used.
---@param input dgl.files.Input
---@param found dgl.files.Record[]
---@param entries dgl.files.Entry[]
---@return dgl.files.Record[]
function records.match(input, found, entries)
  local matches, problem = match_by_name(found, entries)
  if not matches and input.format ~= "dynet" then input:fail("%s", problem) end
  matches = matches or match_by_position(input, found, entries)
  for i, entry in ipairs(entries) do
    records.check_fit(input, matches[i], entry)
  end
  return matches
end

return records
