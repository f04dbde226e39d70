---dgl svd: replaces chosen matrices of a model file by two factors of low rank.
local core = require "dgl.core"
local factors = require "dgl.files.factors"
local inputs = require "dgl.files.input"
local records = require "dgl.files.records"
local replace = require "dgl.files.output"
local safetensors = require "dgl.files.safetensors"
local source = require "dgl.data.source"
local internal = core.internal

local WHAT, KEEP_RATIO, ALIGNED_SIZE = "svd", 0.4, 8

-- Singular values come in float32, so a sum that passes its target by less than this share of the total only meets it.
local ROUNDING = 2 ^ -20

---@class dgl.tools.SvdOptions
---@field name_regex? string POSIX extended, for whole names with or without the leading `/`
---@field keep_ratio? number the share of the singular values' sum to keep, 0.4 by default
---@field config? string in place of those two, a file with lines of `REGEX RATIO`
---@field aligned_size? integer ranks are rounded up to a multiple of it, 8 by default
---@field output? string without it, nothing is written
---@field report? fun(line: string)

---@class dgl.tools.Factored
---@field name string
---@field rows integer
---@field columns integer
---@field ratio number
---@field rank integer
---@field percent number the factors' size against the matrix's

---@alias dgl.tools.SvdRule { regex: string, ratio: number }

---@param format string
local function fail(format, ...) internal.raise(WHAT .. ": " .. format:format(...):gsub("\n", "\\n")) end

-- Options

---@param regex string
---@param ratio any
---@return string?
local function defect_of_rule(regex, ratio)
  local _, reason = internal.matches_whole(regex, "")
  if reason then return ('bad regex "%s": %s'):format(regex, reason) end
  if type(ratio) ~= "number" or not (ratio > 0 and ratio <= 1) then
    return ("the keep ratio must be above 0 and at most 1, got %s"):format(ratio)
  end
end

---@param path string
---@return dgl.tools.SvdRule[]
local function read_config(path)
  local config <close> = source.open(WHAT, path)
  local rules = {}
  for tokens in config.tokens, config do
    if #tokens ~= 2 then config:fail(("expected the 2 tokens REGEX RATIO, got %d"):format(#tokens)) end
    local ratio = not tokens[2]:find "," and tonumber(tokens[2]) or tokens[2]
    local defect = defect_of_rule(tokens[1], ratio)
    if defect then config:fail(defect) end
    rules[#rules + 1] = { regex = tokens[1], ratio = ratio }
  end
  return rules
end

---@param options dgl.tools.SvdOptions
---@return dgl.tools.SvdRule[]
local function read_rules(options)
  if (options.name_regex == nil) == (options.config == nil) then
    fail "give exactly one of a name regex and a config"
  end
  if options.config then
    if options.keep_ratio ~= nil then fail "a keep ratio goes with a name regex; a config gives its own" end
    return read_config(options.config)
  end
  local rule = { regex = options.name_regex, ratio = options.keep_ratio == nil and KEEP_RATIO or options.keep_ratio }
  local defect = defect_of_rule(rule.regex, rule.ratio)
  if defect then fail("%s", defect) end
  return { rule }
end

---@param options table<string, any>
local function check_types(options)
  for name, wanted in pairs { name_regex = "string", config = "string", output = "string", report = "function" } do
    local value = options[name]
    if value ~= nil and type(value) ~= wanted then fail("%s must be a %s, got %s", name, wanted, type(value)) end
  end
end

---@param size any
---@return integer
local function check_aligned_size(size)
  local whole = type(size) == "number" and math.tointeger(size) or 0
  if whole < 1 then fail("the aligned size must be a whole number from 1, got %s", size) end
  return whole
end

-- Factoring

---@param record dgl.files.Record
---@param rules dgl.tools.SvdRule[]
---@return number? ratio nil if the record is to stay as it is
local function ratio_for(record, rules)
  local name, sizes = record.name, record.sizes
  local is_matrix = (record.kind or "parameter") == "parameter" and #sizes == 2 and sizes[1] > 1 and sizes[2] > 1
  if not is_matrix or factors.matrix_of(name) then return nil end
  for _, rule in ipairs(rules) do
    if internal.matches_whole(rule.regex, name) or internal.matches_whole(rule.regex, (name:gsub("^/", ""))) then
      return rule.ratio
    end
  end
end

---@param sigma number[] falling
---@param ratio number
---@param aligned_size integer
---@return integer
local function rank_for(sigma, ratio, aligned_size)
  local total, kept = 0, 0
  for _, value in ipairs(sigma) do
    total = total + value
  end
  for k, value in ipairs(sigma) do
    kept = kept + value
    if kept > (ratio + ROUNDING) * total then return k + math.min(-k % aligned_size, #sigma - k) end
  end
  return #sigma
end

---A parameter that lasts only as long as something refers to it.
---@param shape integer[]
---@param values dgl.Values
---@return dgl.Parameter
local function holder(shape, values) return core.model({ device = "CPU" }):parameter(shape, { init = values }) end

---@param input dgl.files.Input
---@param record dgl.files.Record
---@return dgl.Parameter
local function load(input, record)
  records.check_usable(input, record)
  local p = records.new_parameter(core.model { device = "CPU" }, record)
  input:plan(record, { owner = p })
  input:commit()
  return p
end

---@param input dgl.files.Input
---@param record dgl.files.Record
---@param choose_rank fun(sigma: number[]): integer
---@return dgl.files.Entry[] factors
local function factorize(input, record, choose_rank)
  local what, entries = ("%s: %s: %s"):format(WHAT, input.name, record.name), {}
  for k, factor in ipairs { internal.files.factorize(what, load(input, record):value(), choose_rank) } do
    entries[k] = records.entry(holder(factor:shape(), factor), (record.key or record.name) .. factors.SUFFIXES[k])
    entries[k].kind = record.kind
  end
  return entries
end

-- Output

---@param input dgl.files.Input
---@param record dgl.files.Record
---@return dgl.files.Entry
local function copy_of(input, record)
  local entry = { name = record.key or record.name, kind = record.kind, sizes = record.shape or record.sizes }
  if input.format == "dynet" then
    records.check_usable(input, record)
    function entry.write(output) return output:write_tensor { owner = load(input, record) } end
    return entry
  end
  entry.dtype, entry.bytes = record.encoding, record.bytes
  function entry.write(output)
    output:copy(input, record.offset, record.bytes)
    input:check(input.file:seek("set", record.offset))
    return input:check(internal.files.digest(input.file, record.bytes))
  end
  return entry
end

---Only the factors are held. The rest is read as it is written, less the state that went with the whole matrices.
---@param input dgl.files.Input
---@param factored table<string, dgl.files.Entry[]>
---@param path string
local function write(input, factored, path)
  local entries = {}
  for _, record in ipairs(input.records) do
    for _, entry in ipairs(factored[record.name] or factored[record.of] and {} or { copy_of(input, record) }) do
      entries[#entries + 1] = entry
    end
  end
  replace(WHAT, path, function(output)
    safetensors.write(output, entries, input.metadata)
    input:check_unchanged()
  end)
end

---With a decimal point in every locale.
---@param f dgl.tools.Factored
---@return string
local function describe(f)
  local ratio, percent = ("%g"):format(f.ratio):gsub(",", "."), ("%.1f"):format(f.percent):gsub(",", ".")
  return ("%s {%d, %d}: ratio %s, rank %d, %s%% of its size"):format(f.name, f.rows, f.columns, ratio, f.rank, percent)
end

---@param model_path string
---@param options dgl.tools.SvdOptions
---@return dgl.tools.Factored[] in the file's order
return function(model_path, options)
  internal.check_options(WHAT, options, { "name_regex", "keep_ratio", "config", "aligned_size", "output", "report" })
  options = options or {}
  check_types(options)
  local rules = read_rules(options)
  local aligned_size = check_aligned_size(options.aligned_size == nil and ALIGNED_SIZE or options.aligned_size)
  local input <close> = inputs.open(WHAT, model_path)
  records.check_unique(input, records.under(input, ""))

  local results, factored = {}, {}
  for _, record in ipairs(input.records) do
    local ratio = ratio_for(record, rules)
    if ratio then
      local pair = factorize(input, record, function(sigma) return rank_for(sigma, ratio, aligned_size) end)
      local name, m, n, rank = record.name, record.sizes[1], record.sizes[2], pair[1].sizes[2]
      factored[name] = options.output and pair
      local percent = 100 * (m + n) * rank / (m * n)
      results[#results + 1] = { name = name, rows = m, columns = n, ratio = ratio, rank = rank, percent = percent }
      if options.report then options.report(describe(results[#results])) end
    end
  end
  if #results == 0 then
    input:fail("nothing was factored: no plain matrix matches %s", options.config or options.name_regex)
  end
  if options.output then write(input, factored, options.output) end
  return results
end
