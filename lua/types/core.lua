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
---@field profiling? integer 1 times each step for `g:profile()`; 2 also adds that to a printed graph
---@field device? string where new models, inputs and constants go: "CPU", "GPU:0", ...
---@field gpus? integer opens that many GPUs, those with the most free memory, and makes the first of them `device`
---@field precision? "float32"|"tf32"|"bf16" how far a device may round the inputs of large matrix products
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

---Whether the length of the value reaches all its items.
---@param value any
---@return boolean
---@return string? defect of a table that is no list
function internal.is_list(value) end

---W·x + b, or W·x without a b.
---@param W dgl.Operand
---@param x dgl.Operand
---@param b? dgl.Operand
---@return dgl.Expression
function internal.affine(W, x, b) end

---The first dimension of a value that has a node in the current graph.
---@param value any
---@return integer?
function internal.rows(value) end

---Whether the value is an expression, a parameter or a tensor.
---@param value any
---@return boolean
function internal.is_operand(value) end

---Errors never blame a chunk whose name starts with this prefix.
---@param prefix string
function internal.set_library_source(prefix) end

---@param file any
---@return boolean
function internal.is_terminal(file) end

---Opens a file for reading, through gzip if it is compressed.
---@param what string for messages
---@param path string
---@return dgl.core.Reader?, string?
function internal.open_reader(what, path) end

---Nothing unless the line is a word and that many finite numbers.
---@param line string
---@param size integer
---@return string? word, dgl.Tensor
function internal.parse_vector(line, size) end

---@param path string
---@return boolean?, string?
function internal.make_folder(path) end

---Whether both exist, and are one file.
---@param a string
---@param b string
---@return boolean
function internal.same_file(a, b) end

---@param text string
---@return integer? value nil unless the text is all digits, and fits an integer
function internal.whole_number(text) end

---Locks an open file until it is closed. False if another has the lock.
---@param file file*
---@return boolean
function internal.lock_file(file) end

---The order of bytes, in every locale.
---@param a string
---@param b string
---@return boolean
function internal.precedes(a, b) end

---@return integer? count, string why_none
function internal.count_gpus() end

---@return string
function internal.describe_blas() end

---For specs: makes the engine's allocation of that number from now fail, or with 0, none. With a negative number,
---all later ones fail too.
---@param count integer
---@return boolean unspent the last count was positive, and has not been reached
function internal.fail_allocation(count) end

---For specs: calls `f` as pcall would, while Lua's own allocations fail in the same way.
---@param count integer
---@param f function
---@return boolean unspent
---@return boolean done
---@return any result or the error
function internal.call_with_failing_heap(count, f) end

---An empty list with room for that many.
---@param length integer
---@return table
function internal.new_list(length) end

---Splits at ASCII spaces and tabs.
---@param line string without NUL bytes
---@return string[]
function internal.split(line) end

---As `split`, and each bracket is a token too.
---@param line string
---@return string[]
function internal.split_brackets(line) end

---The parts of a line between its tabs, each with single spaces between its tokens. A run of tabs is one.
---@param line string
---@return string[]
function internal.split_columns(line) end

---The words and the tags of tokens `word|tag`; or nil and the position of a token that is not so.
---@param line string
---@return string[]?, string[]|integer
function internal.split_tagged(line) end

---`dgl.block` for a function whose captured values never change.
---@generic F: function
---@param body F
---@return F
function internal.block(body) end

---`h, c = step(inputs[i], h, c); outputs[i] = h` for each input in turn, from nil.
---@param step function
---@param inputs table
---@param outputs table
---@param backward? boolean from the last input to the first
function internal.scan(step, inputs, outputs, backward) end

---Runs `body` on each item, in coroutines that take turns at each read.
---@param list any[]
---@param body function
---@param sites table<function, table|false> see `dgl.captures.pending`
---@param note function
---@return any[]? results nil after an error
---@return any outcome whether the calls interleaved, or the error
---@return any detail the first update that was lost, or the item whose call failed
---@return string? traceback
function internal.interleave(list, body, sites, note) end

---@return boolean
function internal.is_inference() end

---@class dgl.core.Node
---@field operation string
---@field arguments integer[] positions in the same list
---@field shape dgl.Shape
---@field row lightuserdata identifies its operation
---@field name? string a parameter's
---@field bytes integer
---@field hidden boolean the script did not make it
---@field expression dgl.Expression

---@param g dgl.Graph
---@param what string for messages
---@return dgl.core.Node[]
function internal.nodes(g, what) end

---@class dgl.core.Steps
---@field operation string
---@field weight? string
---@field nodes integer
---@field steps integer
---@field bytes integer
---@field forward number seconds
---@field backward number seconds

---What has run, by signature.
---@param g dgl.Graph
---@param what string for messages
---@return dgl.core.Steps[]
function internal.steps(g, what) end

---The graph's bytes on each device.
---@param g dgl.Graph
---@param what string for messages
---@return { name: string, used: integer, reserved: integer }[]
function internal.stores(g, what) end

---@param e dgl.Expression
---@param what string for messages
---@return dgl.Graph, integer position among the nodes
function internal.graph_of(e, what) end

---@param p dgl.Parameter
---@param position integer in the flat values
---@param value number
function internal.set_element(p, position, value) end

---Runs a program without a shell, and returns what `os.execute` would.
---@param ... string
---@return boolean?, string, integer
function internal.spawn(...) end

---@param regex string POSIX extended
---@param text string
---@return boolean? matches nil if the regex is bad
---@return string? reason
function internal.matches_whole(regex, text) end

---@class dgl.core.Argument
---@field name string
---@field type string
---@field default? string
---@field optional boolean
---@field option boolean it is a field of the last table

---@class dgl.core.Operation
---@field name string
---@field row lightuserdata identifies it
---@field family string
---@field help string
---@field arguments dgl.core.Argument[]

---The public rows of the operation table.
---@return dgl.core.Operation[]
function internal.operations() end

---The rows of src/device/rules.def. Each is also a list of its own options.
---@return { name: string, help: string, learning_rate: number, cycles: boolean, [integer]: { name: string, default: number } }[]
function internal.trainers() end

---@class dgl.core: dgl
---@field internal dgl.core.Internal
local core = {}

return core
