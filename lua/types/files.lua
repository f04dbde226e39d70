---@meta

---@class dgl.SaveOptions
---@field format? "safetensors"|"dynet"
---@field key? string replaces the collection's own name in the file
---@field append? boolean adds to a file in DyNet's format
---@field graph? dgl.Expression stores the nodes that it depends on, for drawing

---@class dgl.LoadOptions
---@field key? string takes only what is under this name, which is dropped
---@field device? string
---@field weight_decay? number

---@class dgl.Model
local Model = {}

---Replaces the file all at once, and waits for the disk.
---@param path string
---@param options? dgl.SaveOptions
function Model:save(path, options) end

---Fills the parameters from a file of either format. After an error they are as before.
---@param path string
---@param options? { key?: string } takes only what is under this name
function Model:load(path, options) end

---As `load`, from a file's contents.
---@param bytes string
---@param options? { key?: string }
function Model:load_string(bytes, options) end

---@class dgl.Parameter
local Parameter = {}

---Fills this parameter from one record of a file.
---@param path string
---@param key? string the record's full name; by default, the parameter's
function Parameter:load(path, key) end

---@class dgl
local dgl = {}

---Makes a model with the names, kinds, shapes and values of a file.
---@param path string
---@param options? dgl.LoadOptions
---@return dgl.Model
function dgl.load(path, options) end

---As `load`, from a file's contents.
---@param bytes string
---@param options? dgl.LoadOptions
---@return dgl.Model
function dgl.load_string(bytes, options) end

---The shape of each parameter in a file, by its full name, without loading it.
---@param path string
---@return table<string, integer[]>
function dgl.contents(path) end

---A tensor on a device, and how it is written in a file.
---@class dgl.files.Transfer
---@field owner dgl.Parameter|dgl.Trainer
---@field part? "values"|"unscaled"|"gradient"|"state"
---@field encoding? string "F32" by default
---@field position? integer of a parameter in the trainer's collection
---@field piece? integer 2 for the second factor of a factored parameter
---@field rank? integer to give the parameter as its values are loaded; by default it becomes plain
---@field state? integer which of the trainer's tensors for that parameter
---@field offset? integer where to load it from; -1 makes a tensor of state zeros
---@field scale? number a lookup's running scale, to load with the values
---@field touched? string the entries that a gradient is for, as `parameter_state` gives them
---@field freeze? boolean once all is loaded, since freezing drops a gradient
---@field record? dgl.files.Record

---A failure gives nil and a reason.
---@class dgl.core.Reader
local Reader = {}

---@return string? line without its ending; nothing after the last
---@return boolean|string? plain whether it is ASCII without NUL or CR
function Reader:line() end

---Fewer only at the end of the file.
---@param count integer
---@return string?, string?
function Reader:bytes(count) end

---As `bytes`, but they will be read again.
---@param count integer
---@return string?, string?
function Reader:peek(count) end

function Reader:close() end

---@class dgl.core.Internal
---@field files dgl.core.Files

---A failure that is the file's fault gives nil and a reason. `what` starts the message of any other.
---@class dgl.core.Files
local files = {}

---@param bytes string
---@return file*?, string?
function files.open_string(bytes) end

---Opens a file that `commit` puts in the path's place. Closing it discards it.
---@param path string
---@return file*?, string?
function files.replace(path) end

---Waits for any other process that has taken its turn in the same folder to commit or discard its file.
---@param file file* from `replace`
function files.take_turn(file) end

---@param file file*
---@return true?, string?
function files.commit(file) end

---@param file file*
---@return boolean found false if the file ends before a line feed
function files.skip_line(file) end

---@param file file*
---@return string stamp changes when the file is written to
function files.stamp(file) end

---The XXH3 hash of a string, or of a file's next bytes, as 16 hexadecimal digits.
---@param source string|file*
---@param bytes? integer
---@return string, string?
function files.digest(source, bytes) end

---@param text string
---@return table? value
---@return string? reason
---@return integer? line
function files.from_json(text) end

---@param value table
---@return string? text nil if JSON cannot hold the value
function files.to_json(value) end

---@param file file*
---@param tensor dgl.files.Transfer
---@return string? digest
---@return string? reason
function files.save_record(file, tensor) end

---Loads all or none.
---@param file file*
---@param tensors dgl.files.Transfer[]
---@return true? done
---@return string reason
---@return integer culprit
function files.load_records(file, tensors) end

---@param what string
---@param model dgl.Model
---@return string
function files.collection_name(what, model) end

---@param what string
---@param p any
---@return number scale the true values are the held ones times this
---@return boolean|string gradient whether there is one; or the entries that have one, as int32s from 0
function files.parameter_state(what, p) end

---@param what string
---@param p dgl.Parameter
---@return integer id never reused
function files.parameter_id(what, p) end

---Turns a new parameter of one value into a factored matrix, whose factors are still to be loaded.
---@param what string
---@param p dgl.Parameter
---@param shape integer[]
---@param rank integer
function files.make_factored(what, p, shape, rank) end

---A tensor's values as little-endian float32s.
---@param tensor dgl.Tensor
---@return string
function files.pack_tensor(tensor) end

---The reverse, from the bytes at `first`. It gives nothing if there are too few.
---@param bytes string
---@param first integer
---@param shape dgl.Shape|integer
---@return dgl.Tensor?
---@return boolean finite whether all its values are
function files.unpack_tensor(bytes, first, shape) end

---An item of an IDX file. It gives nothing if a value is too large for a float32.
---@param bytes string big-endian, row by row
---@param format string of each number, as for `string.unpack`: "B", "b", "h", "i4", "f" or "d"
---@param shape integer[]
---@return dgl.Tensor?
function files.unpack_rows(bytes, format, shape) end

---The factors U √Σ and √Σ Vᵀ of a matrix, cut to a rank.
---@param what string
---@param matrix dgl.Tensor is destroyed
---@param choose_rank fun(singular_values: number[]): integer
---@return dgl.Tensor, dgl.Tensor
function files.factorize(what, matrix, choose_rank) end

---@param what string
---@param trainer dgl.Trainer
---@return table<string, any>
function files.trainer_settings(what, trainer) end

---@param what string
---@param trainer dgl.Trainer
---@param settings table<string, any>
function files.set_trainer_settings(what, trainer, settings) end

---The parameter at a position, with the trainer's tensors for it as the list part; nil past the last. Each of
---those lists whether it exists for each piece.
---@param what string
---@param trainer dgl.Trainer
---@param position integer
---@return { name: string, shape: dgl.Shape, lookup: boolean, id: integer, rank: integer, [integer]: table }?
function files.trainer_parameter(what, trainer, position) end

---That of the engine and that of `math.random`.
---@param what string
---@return string
function files.random_state(what) end

---@param what string
---@param state string
function files.set_random_state(what, state) end

---@param count integer
---@param seed integer
---@param epoch integer
---@return integer[]
function files.permutation(count, seed, epoch) end
