---All that a run needs in order to go on with the same bits, in one safetensors file that is also a model file.
local factors = require "dgl.files.factors"
local inputs = require "dgl.files.input"
local internal = require("dgl.core").internal
local records = require "dgl.files.records"
local replace = require "dgl.files.output"
local safetensors = require "dgl.files.safetensors"
local is_vocab = require "dgl.is_vocab"
local values = require "dgl.files.values"
local files, raise = internal.files, internal.raise

---@class dgl.checkpoint
local checkpoint = {}

local SAVE, LOAD, CONTENTS = "checkpoint.save", "checkpoint.load", "#checkpoint"
local UNREADABLE = "the checkpoint's values cannot be read"

-- A trainer's parameter takes whatever rank its model is loaded with: `dgl svd` may have changed that since the save.
local ANY_RANK = -1

---What the tensors of a checkpoint leave out. Models and trainers are keyed by their fields in the script's table.
---@class dgl.checkpoint.Contents
---@field models table<string, table<string, { frozen: boolean, scale: number, touched?: string }>>
---@field trainers table<string, { settings: table, parameters: table<string, true|integer> }> a rank if factored
---@field values string the script's own, encoded apart so that an error names them as the script does
---@field random string

---@param value any
---@return "model"|"trainer"|"object"|"value"
local function role_of(value)
  local class = getmetatable(value)
  if class == "dgl.Model" then return "model" end
  if class == "dgl.Trainer" then return "trainer" end
  local resumes = type(value) == "table" and type(value.state) == "function" and type(value.restore) == "function"
  return resumes and "object" or "value"
end

---@param what string
---@param run any
---@return string[] fields in order, so that the same run gives the same layout
local function fields_of(what, run)
  if type(run) ~= "table" then
    raise(("%s: expected a table such as { model = model }, got %s"):format(what, type(run)))
  end
  local fields = {}
  for field, value in pairs(run) do
    if type(field) ~= "string" then
      raise(("%s: each field needs a name, but one has the key %s"):format(what, field))
    end
    if (field == "model" or field == "trainer") and role_of(value) == "value" then
      raise(("%s: %s must be a %s, got %s"):format(what, field, field, type(value)))
    end
    if (role_of(value) == "model" or role_of(value) == "trainer") and field:find "[/\0]" then
      raise(('%s: the field of a %s may not have "/" or NUL in its name, got %q'):format(what, role_of(value), field))
    end
    fields[#fields + 1] = field
  end
  table.sort(fields)
  return fields
end

---@param field string
local function prefix_of(field) return field == "model" and "/" or field .. ":/" end

---@param entry dgl.files.Entry
---@param part "unscaled"|"gradient"
---@return dgl.files.Entry
local function part_of(entry, part)
  return {
    name = entry.name .. "#" .. part,
    kind = "state",
    sizes = entry.sizes,
    owner = entry.owner,
    piece = entry.piece,
    part = part,
    of = factors.matrix_of(entry.name) or entry.name,
  }
end

---@param what string
---@param field string
---@param trainer dgl.Trainer
---@param ranks table<integer, integer> in place of the parameters' own, by their ids
---@return dgl.files.Entry[] state each tensor that the trainer has or could have
---@return table<string, true|integer> parameters with the ranks of those that are factored
local function trainer_entries(what, field, trainer, ranks)
  local entries, names = {}, {}
  for position = 1, math.maxinteger do
    local p = files.trainer_parameter(what, trainer, position)
    if not p then break end
    names[p.name] = ranks[p.id] and ANY_RANK or p.rank == 0 or p.rank
    local rank = ranks[p.id] or p.rank
    local shapes = rank == 0 and { p.shape } or { { p.shape[1], rank }, { rank, p.shape[2] or 1 } }
    for piece, shape in ipairs(shapes) do
      for state, tensor in ipairs(p) do
        entries[#entries + 1] = {
          name = ("%s:%s%s#%s"):format(field, p.name, rank == 0 and "" or factors.SUFFIXES[piece], tensor.name),
          kind = "state",
          sizes = records.sizes_of(shape, p.lookup),
          owner = trainer,
          part = "state",
          position = position,
          piece = piece,
          state = state,
          exists = tensor[piece],
          id = p.id,
        }
      end
    end
  end
  return entries, names
end

-- Saving

---Folding a lookup's running scale into its values would round them, so such a lookup is also stored as it is held.
---@param field string
---@param model dgl.Model
---@param entries dgl.files.Entry[]
---@param stored_as table<integer, string|false> gains each parameter's name in the file by its id; false if it has two
local function add_model(field, model, entries, stored_as)
  local notes, whole = {}, records.entries(SAVE, model, prefix_of(field))
  for _, entry in ipairs(whole) do
    local id = files.parameter_id(SAVE, entry.owner --[[@as dgl.Parameter]])
    stored_as[id] = stored_as[id] == nil and entry.name
  end
  for _, entry in ipairs(factors.split(whole)) do
    local p = entry.owner --[[@as dgl.Parameter]]
    local scale, gradient = files.parameter_state(SAVE, p)
    notes[entry.name] = { frozen = not p:is_updated(), scale = scale, touched = gradient ~= true and gradient or nil }
    entries[#entries + 1] = entry
    if scale ~= 1 then entries[#entries + 1] = part_of(entry, "unscaled") end
    if gradient then entries[#entries + 1] = part_of(entry, "gradient") end
  end
  return notes
end

---@param field string
---@param trainer dgl.Trainer
---@param entries dgl.files.Entry[]
local function add_trainer(field, trainer, entries)
  local state, parameters = trainer_entries(SAVE, field, trainer, {})
  for _, entry in ipairs(state) do
    if entry.exists then entries[#entries + 1] = entry end
  end
  return { settings = files.trainer_settings(SAVE, trainer), parameters = parameters }
end

---Saves the table's models, trainers, objects with `state` and `restore`, and plain values, with the random state.
---@param path string
---@param run table<string, any>
function checkpoint.save(path, run)
  ---@type dgl.checkpoint.Contents
  local contents = { models = {}, trainers = {}, values = "", random = files.random_state(SAVE) }
  local entries, plain, stored_as = {}, {}, {}
  for _, field in ipairs(fields_of(SAVE, run)) do
    local value = run[field]
    local role = role_of(value)
    if role == "model" then
      contents.models[field] = add_model(field, value, entries, stored_as)
    elseif role == "trainer" then
      contents.trainers[field] = add_trainer(field, value, entries)
    elseif role == "object" and not is_vocab(value) then
      plain[field] = value:state()
    else
      plain[field] = value
    end
  end
  for _, entry in ipairs(entries) do
    entry.of = entry.of or stored_as[entry.id] or nil
  end
  contents.values = values.encode(SAVE, plain)
  local data = values.encode(SAVE, contents)
  local function write(output)
    output:write(data)
    return files.digest(data)
  end
  entries[#entries + 1] = { name = CONTENTS, kind = "state", sizes = { #data }, dtype = "U8", write = write }
  replace(SAVE, path, function(output) safetensors.write(output, entries, {}) end)
end

-- Loading

---A load in progress. Tensors are committed last, so every change before that leaves a way to take it back.
---@class dgl.checkpoint.Load
---@field input dgl.files.Input
---@field named table<string, dgl.files.Record>
---@field contents dgl.checkpoint.Contents
---@field values table<string, any>
---@field undo function[]
---@field ranks table<integer, integer> that the parameters being loaded will have, by their ids
---@field committed boolean
local Load = {}
Load.__index = Load

function Load:__close()
  if self.committed then return end
  for i = #self.undo, 1, -1 do
    self.undo[i]()
  end
end

---@param map any
---@param accepts fun(value: table): any
---@return boolean whether it is a table of such tables, by name
local function is_map_of(map, accepts)
  for name, value in pairs(type(map) == "table" and map or { false }) do
    if type(name) ~= "string" or type(value) ~= "table" or not accepts(value) then return false end
  end
  return true
end

local function is_note(note)
  local scale, touched = note.scale, note.touched or ""
  return type(scale) == "number" and math.abs(scale) < math.huge and type(touched) == "string"
end

local function is_saved_trainer(saved) return type(saved.settings) == "table" and type(saved.parameters) == "table" end

---The checksum stops damage, but another program may have written the file.
---@param contents table
local function are_contents(contents)
  return is_map_of(contents.models, function(notes) return is_map_of(notes, is_note) end)
    and is_map_of(contents.trainers, is_saved_trainer)
    and type(contents.values) == "string"
    and type(contents.random) == "string"
end

---@param input dgl.files.Input
---@return dgl.checkpoint.Load
local function begin_load(input)
  local named = records.by_name(input.records)
  ---@type dgl.files.Record
  local record = named[CONTENTS] or input:fail "it is not a checkpoint; model:load reads a model alone"
  ---@return table
  local function decode(bytes)
    local done, decoded = pcall(values.decode, bytes)
    if decoded == "not enough memory" and not done then error(decoded, 0) end -- which is no fault of the file
    return done and type(decoded) == "table" and not getmetatable(decoded) and decoded or input:fail(UNREADABLE)
  end
  local contents = decode(input:read(record.offset, record.bytes))
  if not are_contents(contents) then input:fail(UNREADABLE) end
  local load = { input = input, named = named, contents = contents, undo = {}, ranks = {}, committed = false }
  load.values = decode(contents.values)
  return setmetatable(load, Load)
end

---@param entry dgl.files.Entry
---@return dgl.files.Record?
function Load:find(entry)
  local record = self.named[entry.name]
  if record then records.check_fit(self.input, record, entry) end
  if not record and safetensors.has_dropped(self.input, entry.name) then
    self.input:fail("%s went with a matrix that has since been factored; load its model too", entry.name)
  end
  return record
end

---A frozen parameter would refuse its gradient.
---@param p dgl.Parameter
function Load:thaw(p)
  for _, piece in ipairs(factors.pieces(p)) do
    if not piece:is_updated() then
      self.undo[#self.undo + 1] = function() piece:set_updated(false) end
      piece:set_updated(true)
    end
  end
end

---@param field string
---@param model dgl.Model
function Load:model(field, model)
  local input, prefix = self.input, prefix_of(field)
  local notes = self.contents.models[field] or input:fail('it has no model named "%s"', field)
  local entries = records.entries(LOAD, model, prefix)
  for i, record in ipairs(records.match(input, records.under(input, prefix), entries)) do
    local p, rank = entries[i].owner, factors.rank_of(record)
    ---@cast p dgl.Parameter
    self.ranks[files.parameter_id(LOAD, p)] = rank
    self:thaw(p)
    for k, piece in ipairs(record.factors or { record }) do
      local note = notes[piece.name] or notes[record.name] -- the latter if `dgl svd` made the factors
      if not note then input:fail(UNREADABLE) end
      local entry = { name = piece.name, sizes = piece.sizes, owner = p, piece = k }
      local unscaled, gradient = self:find(part_of(entry, "unscaled")), part_of(entry, "gradient")
      input:plan(
        unscaled or piece,
        { owner = p, piece = k, rank = rank, scale = unscaled and note.scale, freeze = note.frozen }
      )
      gradient.touched = note.touched
      if self:find(gradient) then input:plan(self.named[gradient.name], gradient) end
    end
  end
end

---@param field string
---@param trainer dgl.Trainer
function Load:trainer(field, trainer)
  local input, kind = self.input, files.trainer_settings(LOAD, trainer).kind
  local saved = self.contents.trainers[field] or input:fail('it has no trainer named "%s"', field)
  if saved.settings.kind ~= kind then
    input:fail("%s is %s in the file, but %s here", field, saved.settings.kind, kind)
  end
  local entries, parameters = trainer_entries(LOAD, field, trainer, self.ranks)
  for name, rank in pairs(parameters) do
    if not saved.parameters[name] then input:fail("%s trains %s here, but not in the file", field, name) end
    if rank ~= ANY_RANK and rank ~= saved.parameters[name] then
      input:fail("%s trains %s at another rank in the file; load its model too", field, name)
    end
  end
  for name in pairs(saved.parameters) do
    if not parameters[name] then input:fail("%s trains %s in the file, but not here", field, name) end
  end
  for _, entry in ipairs(entries) do
    input:plan(self:find(entry), entry)
  end
  files.set_trainer_settings(LOAD, trainer, saved.settings)
end

---@param field string
---@param object { state: function, restore: function }
function Load:object(field, object)
  local saved, before = self.values[field], object:state()
  if saved == nil then self.input:fail('it has nothing named "%s"', field) end
  self.undo[#self.undo + 1] = function() object:restore(before) end
  if is_vocab(saved) then saved = saved:state() end
  object:restore(saved)
end

---@param run table<string, any>
function Load:restore(run)
  local fields = { model = {}, trainer = {}, object = {}, value = {} }
  for _, field in ipairs(fields_of(LOAD, run)) do
    table.insert(fields[role_of(run[field])], field)
  end
  -- A schedule sets its trainer's rate, so trainers have the last word, both in restoring and in taking back.
  for _, field in ipairs(fields.trainer) do
    local before = files.trainer_settings(LOAD, run[field])
    self.undo[#self.undo + 1] = function() files.set_trainer_settings(LOAD, run[field], before) end
  end
  local random = files.random_state(LOAD)
  self.undo[#self.undo + 1] = function() files.set_random_state(LOAD, random) end
  for _, role in ipairs { "model", "object", "trainer" } do
    for _, field in ipairs(fields[role]) do
      self[role](self, field, run[field])
    end
  end
  files.set_random_state(LOAD, self.contents.random)
  for field, value in pairs(self.values) do
    local before = run[field]
    if role_of(before) == "value" then
      self.undo[#self.undo + 1] = function() run[field] = before end
      run[field] = value
    end
  end
  self.input:commit()
  self.committed = true -- nothing after the commit may need memory
end

---Restores the table's models, trainers and objects in place, sets its other fields to the saved values, and restores
---the random state. Without a table, it changes nothing.
---@param path string
---@param run? table<string, any>
---@return table<string, any> run the same table, or a new one of the saved values
function checkpoint.load(path, run)
  local input <close> = inputs.open(LOAD, path)
  local load <close> = begin_load(input)
  if run ~= nil then load:restore(run) end
  return run or load.values
end

return checkpoint
