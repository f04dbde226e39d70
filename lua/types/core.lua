---@meta dgl.core

---@class dgl
local dgl = {}

---Restarts the random stream, and `math.random`'s; 0 draws a seed from the system. With no argument, changes nothing.
---@param seed? integer
---@return integer seed the one in use
function dgl.seed(seed) end

---Wall time in seconds, from an arbitrary start.
---@return number
function dgl.clock() end

---The engine's memory, in megabytes.
---@return { used: number, peak: number }
function dgl.memory() end

---The names of the devices in use, the CPU first.
---@return string[]
function dgl.devices() end

---@class dgl.Settings
---@field threads? integer 0 asks for as many as the machine allows
---@field autobatch? boolean the default of new graphs
---@field weight_decay? number the default of new collections
---@field memory_limit? number megabytes; 0 is no limit
---@field device? string where new models, inputs and constants go: "CPU", "GPU:0", ...
---@field gpus? integer opens that many GPUs, those with the most free memory, and makes the first of them `device`
---@field precision? "float32"|"tf32"|"bf16" how far a GPU may round the inputs of large matrix products
---@field instruction_set? string one of `instruction_sets`

---@class dgl.CurrentSettings: dgl.Settings
---@field instruction_sets string[] those that this machine can run, best first

---Changes the settings that are given, and returns all of them.
---@param settings? dgl.Settings
---@return dgl.CurrentSettings
function dgl.configure(settings) end

---What dgl's own Lua modules use, and scripts do not.
---@class dgl.core.Internal
local internal = {}

---Raises an error at the script's own line.
---@param message string
---@return any never
function internal.raise(message) end

---Raises unless the options are nil, or a table with none but the known keys.
---@param what string
---@param options any
---@param known string[]
function internal.check_options(what, options, known) end

---Errors never blame a chunk whose name starts with this prefix.
---@param prefix string
function internal.set_library_source(prefix) end

---@param file any
---@return boolean
function internal.is_terminal(file) end

---Splits at ASCII spaces and tabs.
---@param line string without NUL bytes
---@return string[]
function internal.split(line) end

---Traces a function of expressions once in each graph, and replays it fused.
---@generic F: function
---@param body F
---@return F
function internal.block(body) end

---@return boolean
function internal.is_inference() end

---@class dgl.core.Argument
---@field name string
---@field type string
---@field default? string
---@field optional boolean
---@field option boolean it is a field of the last table

---@class dgl.core.Operation
---@field name string
---@field family string
---@field help string
---@field arguments dgl.core.Argument[]

---The public rows of the operation table.
---@return dgl.core.Operation[]
function internal.operations() end

---@class dgl.core: dgl
---@field internal dgl.core.Internal
local core = {}

return core
