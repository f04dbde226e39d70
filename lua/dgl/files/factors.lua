---Factored matrices in files: `/W` is stored as the two tensors `/W#B` and `/W#C`.
local factors = {}

factors.SUFFIXES = { "#B", "#C" }

---@param name string
---@return string? matrix the name of the matrix, if this is the name of one of its factors
function factors.matrix_of(name) return name:match "^(.*)#[BC]$" end

---@param input dgl.files.Input
---@param name string
---@param named table<string, dgl.files.Record>
---@return dgl.files.Record
local function join(input, name, named)
  local b, c = named[name .. factors.SUFFIXES[1]], named[name .. factors.SUFFIXES[2]]
  if not (b and c) then input:fail("%s has only one of its two factors", name) end
  if named[name] then input:fail("%s is stored both whole and as factors", name) end
  if #b.sizes ~= 2 or #c.sizes ~= 2 or b.sizes[2] ~= c.sizes[1] or b.kind == "lookup" or c.kind == "lookup" then
    local b_shape, c_shape = table.concat(b.sizes, ", "), table.concat(c.sizes, ", ")
    input:fail("the factors of %s, {%s} and {%s}, are not matrices that can be multiplied", name, b_shape, c_shape)
  end
  local sizes = { b.sizes[1], c.sizes[2] }
  return { name = name, kind = "parameter", sizes = sizes, encoding = b.encoding, offset = b.offset, factors = { b, c } }
end

---The records, with one in place of each pair of factors.
---@param input dgl.files.Input
---@param found dgl.files.Record[]
---@param named table<string, dgl.files.Record> the same by name
---@return dgl.files.Record[]
function factors.join(input, found, named)
  local joined, done = {}, {}
  for _, record in ipairs(found) do
    local matrix = factors.matrix_of(record.name)
    if not matrix then
      joined[#joined + 1] = record
    elseif not done[matrix] then
      joined[#joined + 1], done[matrix] = join(input, matrix, named), true
    end
  end
  return joined
end

---What holds a parameter's values: its factors, or else itself.
---@param p dgl.Parameter
---@return dgl.Parameter[]
function factors.pieces(p)
  local b, c = p:factors()
  return { b or p, c }
end

---The entries, with the two factors in place of each factored parameter.
---@param entries dgl.files.Entry[] of parameters and lookups
---@return dgl.files.Entry[]
function factors.split(entries)
  local split = {}
  for _, entry in ipairs(entries) do
    local pair = {
      (entry.owner --[[@as dgl.Parameter]]):factors(),
    }
    if #pair == 0 then split[#split + 1] = entry end
    for k, factor in ipairs(pair) do
      local name, sizes = entry.name .. factors.SUFFIXES[k], { table.unpack(factor:shape()) }
      split[#split + 1] = { name = name, kind = entry.kind, sizes = sizes, owner = factor }
    end
  end
  return split
end

---@param record dgl.files.Record
---@return integer rank 0 unless it is factored
function factors.rank_of(record) return record.factors and record.factors[1].sizes[2] or 0 end

return factors
